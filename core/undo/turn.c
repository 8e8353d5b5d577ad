#include "core/undo/turn.h"

#include "base/log.h"
#include "base/stop.h"
#include "core/erase/recovery.h"
#include "core/ports/store_calls.h"
#include "core/undo/group.h"
#include "core/undo/limits.h"

#include <stdlib.h>
#include <string.h>

/* Of one transaction, which keeps the application waiting. One subject may have more. */
enum { GROUP_BYTES = 1 << 19, GROUP_SUBJECTS = 500 };

static void undo_group_free(struct undo_group *group)
{
    saved_rows_free(&group->saved);
    arena_free(&group->arena);
}

static bool is_whole(const struct undo_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i]->state != UNDO_NO_COPY)
            return false;
    return true;
}

static bool gather(struct undo_group *group, struct error *err)
{
    struct arena *arena = &group->arena;
    int64_t *since = ARENA_NEW(arena, int64_t, group->count);

    group->hashes = (struct hashes){ARENA_NEW(arena, struct hash, group->count), group->count};
    group->begun = ARENA_NEW(arena, bool, group->count);
    group->brings_account = ARENA_NEW(arena, bool, group->count);
    for (size_t i = 0; i < group->count; i++)
        group->hashes.items[i] = group_subject(group, i)->hash;
    if (!session_set_times(group->database->undo->session, group->database->begun_set,
                           group->hashes, since, err))
        return false;
    for (size_t i = 0; i < group->count; i++)
        group->begun[i] = since[i] != 0;
    return true;
}

/* A killed undo's transaction may still be about to commit. */
static bool await_earlier_undo(struct undo_group *group, struct error *err)
{
    bool any = false;
    bool ended = false;

    for (size_t i = 0; i < group->count; i++)
        any |= group->begun[i];
    return !any || group->database->undo->dry
           || (store_await_end(group->database->store, PUT_BACK_INTENT, &ended, err) && ended);
}

static enum group_end try_group(struct undo_database *database, struct undo_member **members,
                                size_t count, struct error *err)
{
    static enum group_end (*const steps[])(struct undo_group *, struct error *) = {
        group_admit,  group_withhold, group_merge, group_compare,
        group_follow, group_link,     group_judge, group_put_back};
    enum group_end end = GROUP_OK;
    SCOPED(undo_group) group = {database, members, .count = count};

    if (!stop_check(err) || !gather(&group, err) || !await_earlier_undo(&group, err)
        || !group_open(&group, err))
        return GROUP_FAILED;
    for (size_t i = 0; i < LENGTH(steps) && end == GROUP_OK && is_whole(&group); i++)
        end = steps[i](&group, err);
    return end;
}

static size_t keep_waiting(struct undo_member **members, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        if (members[i]->state == UNDO_NO_COPY)
            members[kept++] = members[i];
    return kept;
}

static bool settle(struct undo_database *database, struct undo_member **members, size_t count,
                   struct error *err)
{
    struct retry retry = store_retries(database->store->config);

    while ((count = keep_waiting(members, count))) {
        const enum group_end end = try_group(database, members, count, err);

        if (end == GROUP_REFUSED && count > 1)
            return settle(database, members, count / 2, err)
                   && settle(database, members + count / 2, count - count / 2, err);
        if (end == GROUP_OK || retry_wait(&retry, err))
            continue;
        if (end == GROUP_FAILED || err->kind == ERROR_STOPPED)
            return false;
        members[0]->state = UNDO_LEFT_ALONE;
        members[0]->cause = arena_string(&database->undo->arena, err->message);
    }
    return true;
}

/* What a later batch erased may be what an earlier one's rows refer to. */
static int newest_first(const void *a_member, const void *b_member)
{
    const struct undo_member *a = a_member;
    const struct undo_member *b = b_member;

    if (a->newest != b->newest)
        return a->newest < b->newest ? 1 : -1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool make_pass(struct undo_database *database, struct error *err)
{
    struct undo_member *group[GROUP_SUBJECTS];

    for (size_t next = 0; next < database->member_count;) {
        size_t count = 0;

        log_progress("%s: subject %zu of %zu", database->store->config->title, next + 1,
                     database->member_count);
        for (int64_t size = 0; next < database->member_count && count < GROUP_SUBJECTS; next++) {
            struct undo_member *member = &database->members[next];

            if (member->state != UNDO_NO_COPY)
                continue;
            size += MIN(MAX(member->size, 0), GROUP_BYTES);
            if (count && size > GROUP_BYTES)
                break;
            group[count++] = member;
        }
        if (!settle(database, group, count, err))
            return false;
    }
    return true;
}

/* Whoever was left alone may only have needed the rows of someone who came after. So rows
 * are given up only when nobody can come back whole any more. */
static bool work_through(struct undo_database *database, struct error *err)
{
    qsort(database->members, database->member_count, sizeof *database->members, newest_first);
    for (size_t settled = 0;; settled = database->settled.count) {
        if (!make_pass(database, err))
            return false;
        if (database->settled.count == settled && database->gives_up == database->undo->partial)
            return true;
        database->gives_up |= database->settled.count == settled;
        for (size_t i = 0; i < database->member_count; i++)
            if (database->members[i].state == UNDO_LEFT_ALONE)
                database->members[i].state = UNDO_NO_COPY;
    }
}

/* A batch that may yet take effect would erase what an undo has just found to be there. */
static bool close_intents(struct undo_database *database, struct error *err)
{
    struct undo *undo = database->undo;
    const struct recovery recovery = {undo->session, LEASE_OF_JOB, &undo->readers, .alone = true};
    bool open = false;

    if (undo->dry)
        return true;
    if (!recovery_needed(&recovery, database->store->config, &open, err)
        || (open
            && (!undo_inspect(database, err)
                || !recovery_close(&recovery, database->store, &open, err))))
        return false;
    if (!open)
        return true;
    error_format(err, ERROR_BUSY, "a batch of a killed run may still take effect");
    return error_hint(err, "Try again in two minutes.");
}

static bool describe(struct undo_database *database, struct error *err)
{
    const struct store_config *config = database->store->config;
    struct arena *arena = &database->undo->arena;
    const struct schema *schema = NULL;

    if (!store_describe(database->store, &schema, err))
        return false;
    database->targets = undo_targets(config, schema, arena);
    for (size_t i = 0; i < config->target_count; i++) {
        const struct target_id id = target_id(&config->targets[i]);

        set_add(&database->target_ids, id.text, strlen(id.text));
    }
    undo_limits_of_tables(config, &database->targets, &database->undo->limits);
    return true;
}

bool undo_take_turn(struct undo_database *database, const struct store_config *config,
                    struct error *err)
{
    struct undo *undo = database->undo;
    SCOPED(arena) arena = {0};

    database->begun_set = arena_printf(&arena, "undoing:%s:%s:%s", undo->session->catalog->job,
                                       database->name, database->instance);
    bool ok = store_connect(config, undo->dry ? ACCESS_READ : ACCESS_WRITE, &database->store, err)
              && close_intents(database, err) && describe(database, err);
    ok = ok && (work_through(database, err) || store_error(config, err));
    store_close(database->store);
    set_free(&database->target_ids);
    bits_free(&database->settled);
    return ok;
}
