/* A target's dangling values are swept as subjects of a kind of their own, whose truth is the
 * parent table. So guards, grace, approval and batches need to know nothing more of them. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <strings.h>

size_t dangling_most_kinds(const struct catalog *catalog)
{
    size_t count = 0;

    FOR_EACH_JSON (store, json_member(catalog->settings.json, "stores"))
        FOR_EACH_JSON (target, json_member(store, "targets"))
            count += text_equal(json_string(target, "dangling"), "erase");
    return count;
}

/* The rows of one parent table would all look dangling to the other. */
static bool check_one_parent(const struct target *target, struct error *err)
{
    const struct store_config *store = target->store;

    for (const struct target *other = store->targets; other < store->targets + store->target_count;
         other++) {
        const bool same_parent = text_equal(other->via_table, target->via_table)
                                 && text_equal(other->via_schema, target->via_schema)
                                 && text_equal(other->via_column, target->via_column);

        if (!other->via_table || same_parent || !target_shares_table(other, target)
            || strcasecmp(other->column, target->column) != 0
            || (other->where && target->where && !text_equal(other->where, target->where)))
            continue;
        settings_format_error(&target->settings, "dangling", err,
                              "targets[%zu] takes the same values for ids of \"%s\"", other->index,
                              other->via_table);
        return error_hint(err, "Give each of the two a \"where\" that tells them apart.");
    }
    return true;
}

/* A target that follows several kinds gets the strictest of their rules. */
static void take_rules(struct subject_kind *kind, const struct subject_kind *owner, bool first)
{
    if (first)
        kind->guard = owner->guard;
    kind->guard.max_subjects = MIN(kind->guard.max_subjects, owner->guard.max_subjects);
    kind->guard.max_share = MIN(kind->guard.max_share, owner->guard.max_share);
    kind->guard.max_surge = MIN(kind->guard.max_surge, owner->guard.max_surge);
    kind->grace_ms = MAX(kind->grace_ms, owner->grace_ms);
    kind->review = kind->review ? kind->review : owner->review;
}

static void add_kind(struct catalog *catalog, struct target *target)
{
    struct subject_kind kind = {
        .name = arena_printf(&catalog->arena, DANGLING_KIND_PREFIX "%s", target_id(target).text),
        .number = catalog->swept_kind_count,
        .key_type = KEY_TEXT,
        .keep = key_set(KEY_TEXT),
        .dangling = target};
    size_t owners = 0;

    for (size_t k = 0; k < catalog->kind_count; k++)
        if (target_concerns(target, &catalog->kinds[k]))
            take_rules(&kind, &catalog->kinds[k], !owners++);
    if (kind.review)
        return;
    catalog->kinds[catalog->swept_kind_count++] = kind;
    target->dangling_kind = &catalog->kinds[kind.number];
}

bool dangling_add_kinds(struct catalog *catalog, struct store_config *store, struct error *err)
{
    for (struct target *target = store->targets; target < store->targets + store->target_count;
         target++) {
        if (target->dangling != DANGLING_ERASE || !target_erases(target))
            continue;
        if (!check_one_parent(target, err))
            return false;
        if (!target->review)
            add_kind(catalog, target);
    }
    return true;
}
