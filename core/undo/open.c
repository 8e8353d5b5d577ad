/* Reads the members' copies, and finds their columns in today's schema. */
#include "core/undo/group.h"

#include <stdlib.h>

struct opened_batch {
    struct undo_layout layout;
    bool sound;
    struct table_today *tables;
};

struct row_source {
    struct opened_batch *batch;
    int64_t as_of;
};

static int newest_first(const void *a_copy, const void *b_copy)
{
    const struct undo_copy *a = a_copy;
    const struct undo_copy *b = b_copy;

    if (a->batch.seq != b->batch.seq)
        return a->batch.seq < b->batch.seq ? 1 : -1;
    return hash_compare(&a->subject, &b->subject);
}

/* Without its key, the few values of an updated row would match other rows too. */
static bool can_be_found(const struct undo_row *row)
{
    bool key_is_known = true;
    bool all_known = true;

    for (size_t i = 0; i < row->table->column_count; i++) {
        key_is_known &= !row->today->is_key[i] || row->roles[i];
        all_known &= row->table->columns[i].generated || row->roles[i];
    }
    return !row->change.from || row->keyed || (key_is_known && all_known);
}

/* A row that names several people may lie in several copies, and each undo that had to keep part of
 * it back has written a new version. The newest tells how it stands. */
static void add_row(struct undo_group *group, struct set *shared, size_t *place_of,
                    struct undo_row row)
{
    const int64_t name[] = {row.layout->batch.seq, row.saved->number};
    const size_t known = shared->count;
    const size_t number = row.saved->claims ? set_add(shared, name, sizeof name) : known;

    if (number == known) {
        place_of[number] = group->row_count;
        group->rows[group->row_count++] = row;
        return;
    }
    struct undo_row *same = &group->rows[place_of[number]];
    const bool of_several = same->shared || same->owner != row.owner;
    if (row.as_of > same->as_of)
        *same = row;
    same->shared = of_several;
}

static void read_rows(struct undo_group *group, const struct row_source *sources)
{
    struct arena *arena = &group->arena;
    SCOPED(set) shared = {.width = 2 * sizeof(int64_t)};
    size_t *place_of = ARENA_NEW(arena, size_t, group->saved.count);

    group->rows = ARENA_NEW(arena, struct undo_row, group->saved.count);
    for (size_t i = 0; i < group->saved.count; i++) {
        const struct saved_row *saved = &group->saved.items[i];
        struct table_today *today = &sources[i].batch->tables[saved->table->number];
        struct undo_row row = {saved, &sources[i].batch->layout, today, sources[i].as_of,
                               .owner = saved->owner};

        if (!today->roles && !today->flaw)
            *today = saved_table_today(group->database->targets.schema, saved->table, arena);
        if (today->flaw) {
            group_leave_alone(group, row.owner, "%s", today->flaw);
            continue;
        }
        row.table = today->table;
        row.keyed = saved_row_today(saved, today, &row.change, &row.roles, arena).keyed;
        if (!can_be_found(&row))
            group_leave_alone(group, row.owner,
                              "\"%s\" has changed so that its updated rows cannot be told apart",
                              schema_label(row.table, arena));
        add_row(group, &shared, place_of, row);
    }
}

static bool open_batch(struct undo_group *group, const struct undo_batch *batch,
                       struct opened_batch **opened, struct error *err)
{
    if (*opened && (*opened)->layout.batch.seq == batch->seq)
        return true;
    *opened = ARENA_NEW(&group->arena, struct opened_batch, 1);
    *ARENA_PUSH(&group->arena, group->runs, group->run_count) = batch->run;
    if (!undo_log_read_layout(group->database->undo->session, batch, &group->arena,
                              &(*opened)->layout, &(*opened)->sound, err))
        return false;
    (*opened)->tables =
        ARENA_NEW(&group->arena, struct table_today, (*opened)->layout.tables.count);
    return true;
}

static void open_copy(struct undo_group *group, const struct opened_batch *batch,
                      const struct undo_copy *copy, size_t member)
{
    const struct session *session = group->database->undo->session;
    struct subject_names names;

    if (!batch->sound || !undo_log_open_key(session, copy, &group->arena, &names)
        || !undo_log_open_rows(session, &batch->layout, copy, member, &group->saved))
        group_leave_alone(group, member, "its copy in the ledger has been altered");
}

bool group_open(struct undo_group *group, struct error *err)
{
    const struct session *session = group->database->undo->session;
    struct copy_filter filter = undo_copies_in(group->database, group->hashes);
    struct row_source *sources = NULL;
    struct opened_batch *batch = NULL;
    SCOPED(set) members = {.width = sizeof(struct hash)};
    SCOPED(bits) with_copies = {0};
    struct undo_copies copies;
    size_t known = 0;

    filter.with_rows = true;
    if (!session_copies(session, filter, &group->arena, &copies, err))
        return false;
    for (size_t i = 0; i < group->count; i++)
        set_add(&members, &group->hashes.items[i], sizeof(struct hash));
    if (copies.count)
        qsort(copies.items, copies.count, sizeof *copies.items, newest_first);
    for (const struct undo_copy *copy = copies.items; copy < copies.items + copies.count; copy++) {
        size_t member = 0;

        if (undo_log_expiry(session, &copy->batch) <= session->started
            || !set_find(&members, &copy->subject, sizeof copy->subject, &member))
            continue;
        if (!open_batch(group, &copy->batch, &batch, err))
            return false;
        bits_add(&with_copies, member);
        open_copy(group, batch, copy, member);
        for (; known < group->saved.count; known++) {
            sources = arena_extend(&group->arena, sources, known, sizeof *sources);
            sources[known] = (struct row_source){batch, MAX(copy->batch.seq, copy->handed_by)};
        }
    }
    for (size_t i = 0; i < group->count; i++)
        if (!bits_has(&with_copies, i))
            group->members[i]->state = UNDO_EARLIER;
    saved_inherit_claims(&group->saved, &group->database->targets);
    if (sources)
        read_rows(group, sources);
    return true;
}
