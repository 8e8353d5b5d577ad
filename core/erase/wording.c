#include "core/erase/wording.h"

#include "core/erase/remedy.h"

static const char *name_of(const struct target *target, struct arena *arena)
{
    return arena_printf(arena, "\"%s%s%s\"", target->name, target->column ? "." : "",
                        target->column ? target->column : "");
}

struct obstacle wording_unfit(const struct target *follower, struct arena *arena)
{
    const char *flaws = follower->store->driver->separator == '/'
                            ? "is absolute, holds ., .. or //, or is no path at all"
                            : "is not text";

    return (struct obstacle){
        .kind = OBSTACLE_REACHES_OTHERS,
        .reason = arena_printf(arena, "target %s follows a value of \"%s\" that %s",
                               name_of(follower, arena), follower->pointer->label, flaws),
        .release = arena_printf(arena,
                                "Correct or clear the value. If there are many such, make "
                                "%s.via.column {\"sql\": ...} with an expression that gives the "
                                "name, or NULL where there is nothing to erase.",
                                follower->settings.place),
        .other = NO_CANDIDATE};
}

struct obstacle wording_review(const struct target *target, struct arena *arena)
{
    return (struct obstacle){.kind = OBSTACLE_REVIEW,
                             .reason = arena_printf(arena, "target %s has an open question: %s",
                                                    name_of(target, arena), target->review),
                             .release = remedy_accept(target, arena)};
}

static const char *reference_reason(const struct wording *wording, struct arena *arena)
{
    const char *rows =
        wording->harm == HARM_OTHERS ? "rows of other subjects" : "rows that no target covers";
    const struct foreign_key *key = wording->key;
    struct buffer columns = {0};

    for (size_t i = 0; i < key->column_count; i++)
        buffer_join(&columns, ",", key->columns[i]);
    return arena_printf(arena, "deleting from \"%s\" would %s \"%s.%s\", in %s",
                        wording->target->target->name,
                        key->on_delete == REACTION_REFUSE ? "be refused by" : "cascade into",
                        schema_label(wording->table, arena), buffer_finish(&columns, arena),
                        wording->harm == HARM_RETAINED ? "retained rows" : rows);
}

static const char *reason_of(const struct wording *wording, struct arena *arena)
{
    const struct target *target = wording->target->target;
    const char *name = name_of(target, arena);

    if (wording->key)
        return reference_reason(wording, arena);
    switch (wording->harm) {
    case HARM_RETAINED:
        return arena_printf(arena, "target %s would erase retained rows", name);
    case HARM_SHARED_ID:
        return arena_printf(arena, "%s follows values of \"%s.%s\" that other rows there share",
                            name, target->via_table, target->via_column);
    case HARM_MISREAD:
        return arena_printf(arena,
                            "a key holds the separator of the pattern in %s, so its rows cannot be "
                            "told from another's",
                            name);
    case HARM_HEIR:
        return arena_printf(arena, "target %s would set \"%s\" to nobody who is alive", name,
                            wording->cause->column->name);
    default:
        break;
    }
    if (target->action == ACTION_UNLINK || target_has_keys(target))
        return arena_printf(
            arena,
            "%s unlinks rows of other subjects, and a \"via\" target would erase their children",
            name);
    return arena_printf(arena, "%s leads from \"%s\" to rows of other subjects", name,
                        target_parent_name(target));
}

static const char *release_of(const struct wording *wording, const struct table_targets *targets,
                              struct arena *arena)
{
    const struct remedy remedy = {targets, wording->target, arena};

    if (wording->key)
        return wording->harm == HARM_RETAINED
                   ? remedy_keep_referring(&remedy, wording->key, wording->cause)
                   : remedy_cover(&remedy, wording->table, wording->key);
    switch (wording->harm) {
    case HARM_RETAINED:
        return remedy_keep_retained(&remedy, wording->cause);
    case HARM_SHARED_ID:
        return remedy_skip_shared(&remedy);
    case HARM_MISREAD:
        return remedy_skip_misread(&remedy);
    case HARM_HEIR:
        return remedy_heir(&remedy, wording->cause);
    default:
        return wording->target->target->action == ACTION_UNLINK
                       || target_has_keys(wording->target->target)
                   ? remedy_name_owner(&remedy)
                   : remedy_others(&remedy);
    }
}

void wording_write(struct wording *wording, const struct table_targets *targets,
                   struct arena *arena)
{
    struct obstacle *obstacle = &wording->obstacle;

    if (wording->harm == HARM_REVIEW) {
        *obstacle = wording_review(wording->target->target, arena);
        return;
    }
    obstacle->kind = OBSTACLE_REACHES_OTHERS;
    if (wording->harm == HARM_UNCOVERED || wording->harm == HARM_HEIR)
        obstacle->kind = wording->harm == HARM_HEIR ? OBSTACLE_HEIR : OBSTACLE_FOREIGN_KEY;
    obstacle->reason = reason_of(wording, arena);
    obstacle->release = release_of(wording, targets, arena);
}
