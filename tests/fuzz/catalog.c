/* A catalog is refused with a usage error, or is sound and reads the same once printed. */
#include "core/catalog/catalog.h"
#include "adapters/drivers.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static void require_sound(const struct target *target)
{
    const struct store_config *store = target->store;
    bool follows = false;

    for (size_t i = 0; i < store->target_count; i++)
        follows = follows || (i != target->index && target_follows(target, &store->targets[i]));
    REQUIRE(target->name && target->label && target->identity);
    REQUIRE(target_has_keys(target) ? target->kind && !follows : follows);
    REQUIRE((target->action == ACTION_ANONYMIZE) == (target->assignment_count > 0));
}

static void require_stable(struct catalog *catalog)
{
    const char *printed = json_text(&catalog->arena, catalog->written);
    struct catalog again;
    struct error err;

    REQUIRE(catalog_parse(&again, printed, strlen(printed), "/fuzz", drivers, &err));
    REQUIRE(text_equal(again.digest.text, catalog->digest.text));
    catalog_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct catalog catalog;
    struct error err = {0};

    if (catalog_parse(&catalog, text, size, "/fuzz", drivers, &err)) {
        for (size_t i = 0; i < catalog.store_count; i++)
            for (size_t j = 0; j < catalog.stores[i].target_count; j++)
                require_sound(&catalog.stores[i].targets[j]);
        require_stable(&catalog);
    } else {
        REQUIRE(err.kind == ERROR_USAGE && *err.message);
        REQUIRE(text_valid(err.message, strlen(err.message)) && !strchr(err.message, '\n'));
    }
    catalog_free(&catalog);
    free(text);
    return 0;
}
