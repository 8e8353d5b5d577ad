/* Accepted JSON is UTF-8 and keeps each number's own digits; an error gives its line. A thin
 * parse accepts the same texts. */
#include "base/json.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static void require_sound(const cJSON *item)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item))
            REQUIRE(strtod(item->valuestring, NULL) == item->valuedouble);
        if (cJSON_IsString(item))
            REQUIRE(text_valid(item->valuestring, strlen(item->valuestring)));
        if (cJSON_IsObject(item) && json_repeated_name(item))
            REQUIRE(json_member(item, json_repeated_name(item)));
        require_sound(item->child);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct error err = {0};
    cJSON *root = NULL;

    json_init();
    if (json_parse(text, size, &root, &err))
        require_sound(root);
    else
        REQUIRE(!root && text_starts(err.message, "line "));
    SCOPED(arena) arena = {0};
    cJSON *thin = NULL;
    REQUIRE(json_parse_path_in(&arena, text, size, "a.b", &thin, &err) == (root != NULL));
    REQUIRE(!json_member(thin, "a") == !json_member(root, "a"));
    cJSON_Delete(root);
    free(text);
    return 0;
}
