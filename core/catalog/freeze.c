/* Which targets are applied as soon as a request is accepted. Cancelling does not take that back,
 * so nothing freezes that the catalog has not asked for or that hangs from what it has. */
#include "core/catalog/parts.h"

#include "base/text.h"

const struct setting phase_settings[] = {
    {.name = "phase",
     .type = SETTING_TEXT,
     .choices = (const char *const[]){"freeze", "erase", NULL}},
    {0},
};

static bool asks_to_freeze(const struct target *target)
{
    return text_equal(settings_text(&target->settings, "phase"), "freeze");
}

/* The first target that it follows and that does, or does not, freeze; NULL if there is none. */
static const struct target *find_parent(const struct target *child, bool freezing)
{
    const struct store_config *store = child->pointer ? child->pointer->store : child->store;

    for (size_t i = 0; !target_has_keys(child) && i < store->target_count; i++)
        if (store->targets[i].freezes == freezing && target_follows(child, &store->targets[i]))
            return &store->targets[i];
    return NULL;
}

/* A row is the only way to its children, so they go with it. Gives whether any target is new. */
static bool spread(struct catalog *catalog)
{
    bool grew = false;

    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++) {
            struct target *target = &catalog->stores[s].targets[i];

            if (!target->freezes && target_erases(target)
                && (asks_to_freeze(target) || find_parent(target, true)))
                grew = target->freezes = true;
        }
    }
    return grew;
}

static bool check_target(const struct catalog *catalog, const struct target *target,
                         struct error *err)
{
    const struct settings *settings = &target->settings;
    const bool asked = asks_to_freeze(target);

    if (asked && !target_changes(target))
        return settings_error(settings, "phase", err, "\"%s\" changes no row, so it cannot freeze",
                              action_names[target->action]);
    for (size_t k = 0; target->freezes && k < catalog->kind_count; k++) {
        if (!kind_has_table(&catalog->kinds[k], target->table))
            continue;
        settings_format_error(settings, asked ? "phase" : NULL, err,
                              "the truth's table cannot freeze%s, since cancelling a request "
                              "could not bring the account back",
                              asked ? "" : ", not even with its parent");
        return error_hint(err, "Freeze sessions and tokens, and leave the account to the erasure.");
    }
    const struct target *other = target->freezes && !asked ? find_parent(target, false) : NULL;
    if (!other && (asked || !target->freezes || !settings_text(settings, "phase")))
        return true;
    settings_format_error(settings, NULL, err,
                          "its rows must go with those of \"%s\", which freeze",
                          find_parent(target, true)->label);
    return error_hint(err, "Give it \"phase\": \"freeze\" if all its rows may go that early. "
                           "Otherwise do not freeze the parent.");
}

bool freeze_link(struct catalog *catalog, struct error *err)
{
    while (spread(catalog))
        continue;
    for (size_t s = 0; s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            if (!check_target(catalog, &catalog->stores[s].targets[i], err))
                return false;
    return true;
}
