#include "core/erase/witness.h"

#include "core/ports/saved_today.h"
#include "core/ports/store_calls.h"

/* A transaction took all of them or none. */
enum { SAMPLE_ROWS = 20 };

struct witness {
    struct row_set set;
    unsigned telling; /* the row stands if it has its old values in the columns of these roles */
    bool seen;
};

static void note_sighting(void *context, const struct sighting *sighting)
{
    struct witness *witness = context;
    bool same = true;

    for (size_t i = 0; i < witness->set.table->column_count; i++)
        same &= sighting->same[i] || (witness->set.roles[i] & witness->telling) != witness->telling;
    witness->seen |= same;
}

static bool has_roles(const struct row_set *set, unsigned roles)
{
    for (size_t i = 0; i < set->table->column_count; i++)
        if ((set->roles[i] & roles) == roles)
            return true;
    return false;
}

/* The application may have edited a row that stands. So an update shows only by the key that it
 * took or the values that it set, and none if it changed nothing. What cannot be read stands. */
static bool stands(struct store *store, const struct saved_row *row, size_t *witnesses)
{
    SCOPED(arena) arena = {0};
    const struct table_today today = saved_table_today(store->targets->schema, row->table, &arena);
    struct row_change change;
    unsigned char *roles = NULL;
    struct error ignored;

    if (today.flaw)
        return true;
    struct witness witness = {saved_row_today(row, &today, &change, &roles, &arena),
                              .telling = ROLE_ASSIGNED};
    const struct row_set *set = &witness.set;
    const bool took_key = row->after && set->keyed && has_roles(set, ROLE_ASSIGNED | ROLE_FINDS);
    const enum row_side side = row->after && !took_key ? SIDE_FROM : SIDE_TO;
    if (!has_roles(set, ROLE_ASSIGNED))
        return false;
    if (took_key)
        witness.telling |= ROLE_FINDS;
    else if (!row->after && schema_key_lasts(set->table) && !has_roles(set, ROLE_KEY | ROLE_FINDS))
        witness.telling |= ROLE_KEY;
    ++*witnesses;
    return !store_find_rows(store, set, side, (struct sighting_visitor){note_sighting, &witness},
                            &ignored)
           || witness.seen == (side == SIDE_TO);
}

bool witness_ask(const struct session *session, struct store *store, const struct intent *intent,
                 bool *committed, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(saved_rows) saved = {0};
    struct undo_copies copies = {0};
    struct undo_layout layout;
    bool sound = false;
    size_t witnesses = 0;

    *committed = false;
    if (!intent_undo_until(intent) || !store->targets)
        return true;
    if (!session_copies(session, (struct copy_filter){.seq = intent->seq, .with_rows = true},
                        &arena, &copies, err)
        || (copies.count
            && !undo_log_read_layout(session, &copies.items->batch, &arena, &layout, &sound, err)))
        return false;
    for (size_t i = 0; sound && i < copies.count; i++)
        sound = undo_log_open_rows(session, &layout, &copies.items[i], i, &saved);
    for (size_t i = 0; i < saved.count; i += saved.count / SAMPLE_ROWS + 1)
        if (stands(store, &saved.items[i], &witnesses))
            return true;
    *committed = sound && witnesses;
    return true;
}
