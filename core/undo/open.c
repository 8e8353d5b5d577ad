/* Reads the members' copies, and finds their columns in today's schema. */
#include "core/undo/group.h"

#include "base/text.h"

#include <stdlib.h>

/* A saved table today. */
struct table_today {
    const struct table *table;
    size_t *places;
    unsigned char *roles; /* without those that depend on the row */
    const char *flaw;     /* NULL if its rows can go back */
};

struct opened_batch {
    struct undo_layout layout;
    bool sound;
    struct table_today *tables;
};

static int newest_first(const void *a_copy, const void *b_copy)
{
    const struct undo_copy *a = a_copy;
    const struct undo_copy *b = b_copy;

    if (a->batch.seq != b->batch.seq)
        return a->batch.seq < b->batch.seq ? 1 : -1;
    return hash_compare(&a->subject, &b->subject);
}

static struct table_today find_table(const struct schema *schema, const struct saved_table *saved,
                                     struct arena *arena)
{
    struct table_today today = {.table = schema_table(schema, saved->schema, saved->name)};
    const struct table *table = today.table;

    if (!table || table->view) {
        today.flaw = arena_printf(arena, "the table \"%s\" is gone", saved->name);
        return today;
    }
    today.places = ARENA_NEW(arena, size_t, saved->column_count);
    today.roles = ARENA_NEW(arena, unsigned char, IMAGE_SIZE(table));
    for (size_t i = 0; i < saved->column_count; i++) {
        const struct saved_column *was = &saved->columns[i];
        const struct column *column = *was->name ? schema_column(schema, table, was->name) : NULL;

        today.places[i] = column ? (size_t)(column - table->columns) : table->column_count;
        if (!*was->name)
            today.roles[today.places[i]] = schema_hides_rowid(table) ? ROLE_KNOWN : 0;
        else if (!column || column->generated)
            today.flaw = arena_printf(arena, "\"%s\" no longer has a column \"%s\" to hold a value",
                                      schema_label(table, arena), was->name);
        else
            today.roles[today.places[i]] =
                (unsigned char)(ROLE_KNOWN | (was->finds ? ROLE_FINDS : 0)
                                | (text_equal(was->type, column->type) ? 0 : ROLE_RETYPED));
    }
    return today;
}

static struct value *image_of(const struct undo_row *row, const char *packed, struct arena *arena)
{
    const struct saved_table *saved = row->saved->table;
    struct value *image = ARENA_NEW(arena, struct value, IMAGE_SIZE(row->table));
    struct value *values = memory_zeroed(saved->column_count, sizeof *values);

    saved_unpack(saved, packed, values);
    for (size_t i = 0; i < saved->column_count; i++)
        image[row->places[i]] = values[i];
    free(values);
    return image;
}

/* SQLite lets a primary key be NULL, and then it tells nothing. */
static bool has_key(const struct undo_row *row, const bool *is_key)
{
    bool any = false;

    for (size_t i = 0; i < row->table->column_count; i++) {
        if (is_key[i]
            && (row->change.to[i].type == VALUE_NULL
                || (row->change.from && row->change.from[i].type == VALUE_NULL)))
            return false;
        any |= is_key[i];
    }
    return any;
}

static void read_row(struct undo_row *row, const struct table_today *today, const bool *is_key,
                     struct arena *arena)
{
    struct row_change *change = &row->change;

    row->table = today->table;
    row->places = today->places;
    row->roles = (unsigned char *)arena_copy(arena, today->roles, IMAGE_SIZE(row->table));
    change->to = image_of(row, row->saved->before, arena);
    change->from = row->saved->after ? image_of(row, row->saved->after, arena) : NULL;
    row->keyed = has_key(row, is_key);
    for (size_t i = 0; i < row->table->column_count; i++) {
        if (row->roles[i] && (!change->from || !value_same(&change->to[i], &change->from[i])))
            row->roles[i] |= ROLE_ASSIGNED;
        if (row->keyed && is_key[i])
            row->roles[i] |= ROLE_KEY;
    }
}

/* Without its key, the few values of an updated row would match other rows too. */
static bool can_be_found(const struct undo_row *row, const bool *was_key)
{
    bool key_is_known = true;
    bool all_known = true;

    for (size_t i = 0; i < row->table->column_count; i++) {
        key_is_known &= !was_key[i] || row->roles[i];
        all_known &= row->table->columns[i].generated || row->roles[i];
    }
    return !row->change.from || row->keyed || (key_is_known && all_known);
}

static void read_rows(struct undo_group *group, struct opened_batch *const *batch_of)
{
    struct arena *arena = &group->arena;
    const struct table *last = NULL;
    bool *is_key = NULL;

    group->rows = ARENA_NEW(arena, struct undo_row, group->saved.count);
    for (size_t i = 0; i < group->saved.count; i++) {
        const struct saved_row *saved = &group->saved.items[i];
        struct table_today *today = &batch_of[i]->tables[saved->table->number];
        struct undo_row row = {saved, &batch_of[i]->layout, .owner = saved->owner};

        if (!today->roles && !today->flaw)
            *today = find_table(group->database->targets.schema, saved->table, arena);
        if (today->flaw) {
            group_leave_alone(group, row.owner, "%s", today->flaw);
            continue;
        }
        if (today->table != last) {
            last = today->table;
            is_key = ARENA_NEW(arena, bool, last->column_count);
            for (size_t k = 0; k < last->column_count; k++)
                is_key[k] = schema_is_key(last, &last->columns[k]);
        }
        read_row(&row, today, is_key, arena);
        if (!can_be_found(&row, is_key))
            group_leave_alone(group, row.owner,
                              "\"%s\" has changed so that its updated rows cannot be told apart",
                              schema_label(row.table, arena));
        group->rows[group->row_count++] = row;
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
    struct opened_batch **batch_of = NULL;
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
            batch_of = arena_extend(&group->arena, batch_of, known, sizeof(struct opened_batch *));
            batch_of[known] = batch;
        }
    }
    for (size_t i = 0; i < group->count; i++)
        if (!bits_has(&with_copies, i))
            group->members[i]->state = UNDO_EARLIER;
    saved_inherit_claims(&group->saved, &group->database->targets);
    if (batch_of)
        read_rows(group, batch_of);
    return true;
}
