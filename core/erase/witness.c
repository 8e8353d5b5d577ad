#include "core/erase/witness.h"

#include "core/ports/saved_today.h"
#include "core/ports/store_calls.h"

/* A transaction took all of them or none. */
enum { SAMPLE_ROWS = 20 };

enum standing {
    STANDING_AS_IT_WAS, /* or it cannot be read */
    STANDING_EDITED,    /* its reusable key or rowid has a row of its owner that is much like it */
    STANDING_GONE,
    STANDING_UNTOLD, /* the batch would not have changed it */
};

struct witness {
    struct row_set set;
    unsigned telling; /* the row stands if it has its old values in the columns of these roles */
    bool seen;
    bool resembled;
};

static void note_sighting(void *context, const struct sighting *sighting)
{
    struct witness *witness = context;
    bool same = true;

    for (size_t i = 0; i < witness->set.table->column_count; i++)
        same &= sighting->same[i] || !row_set_has_roles(&witness->set, i, witness->telling);
    witness->seen |= same;
}

static void note_resemblance(void *context, const struct sighting *sighting)
{
    struct witness *witness = context;
    const struct row_set *set = &witness->set;
    bool owner = true;
    int balance = 0;

    for (size_t i = 0; i < set->table->column_count; i++) {
        if (row_set_has_roles(set, i, ROLE_FINDS))
            owner &= sighting->same[i];
        else if (row_set_has_roles(set, i, ROLE_KNOWN) && !row_set_has_roles(set, i, ROLE_KEY))
            balance += sighting->same[i] ? set->rows->to[i].type != VALUE_NULL : -1;
    }
    witness->resembled |= owner && balance > 0;
}

static bool has_roles(const struct row_set *set, unsigned roles)
{
    for (size_t i = 0; i < set->table->column_count; i++)
        if (row_set_has_roles(set, i, roles))
            return true;
    return false;
}

/* For a deleted row that is not there as it was, and whose key does not last. */
static enum standing seek_edited(struct store *store, struct witness *witness, unsigned char *roles)
{
    struct row_set *set = &witness->set;
    const size_t rowid = set->table->column_count;
    struct error ignored;

    if (!set->keyed && !row_set_has_roles(set, rowid, ROLE_KNOWN))
        return STANDING_GONE;
    if (!set->keyed)
        roles[rowid] |= ROLE_KEY;
    set->keyed = true;
    if (!store_find_rows(store, set, SIDE_TO, (struct sighting_visitor){note_resemblance, witness},
                         &ignored))
        return STANDING_AS_IT_WAS;
    return witness->resembled ? STANDING_EDITED : STANDING_GONE;
}

/* The application may have edited a row that stands. So an update shows only by the key that it
 * took or the values that it set, and none if it changed nothing. */
static enum standing standing_of(struct store *store, const struct saved_row *row)
{
    SCOPED(arena) arena = {0};
    const struct table_today today = saved_table_today(store->targets->schema, row->table, &arena);
    struct row_change change;
    unsigned char *roles = NULL;
    struct error ignored;

    if (today.flaw)
        return STANDING_AS_IT_WAS;
    struct witness witness = {saved_row_today(row, &today, &change, &roles, &arena),
                              .telling = ROLE_ASSIGNED};
    const struct row_set *set = &witness.set;
    const bool took_key = row->after && set->keyed && has_roles(set, ROLE_ASSIGNED | ROLE_FINDS);
    const enum row_side side = row->after && !took_key ? SIDE_FROM : SIDE_TO;
    if (!has_roles(set, ROLE_ASSIGNED))
        return STANDING_UNTOLD;
    if (took_key)
        witness.telling |= ROLE_FINDS;
    else if (!row->after && schema_key_lasts(set->table) && !has_roles(set, ROLE_KEY | ROLE_FINDS))
        witness.telling |= ROLE_KEY;
    if (!store_find_rows(store, set, side, (struct sighting_visitor){note_sighting, &witness},
                         &ignored)
        || witness.seen == (side == SIDE_TO))
        return STANDING_AS_IT_WAS;
    return row->after || witness.telling & ROLE_KEY ? STANDING_GONE
                                                    : seek_edited(store, &witness, roles);
}

bool witness_ask(const struct session *session, struct store *store, const struct intent *intent,
                 bool *committed, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(saved_rows) saved = {0};
    struct undo_copies copies = {0};
    struct undo_layout layout;
    bool sound = false;
    bool any_gone = false;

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
    for (size_t i = 0; i < saved.count; i += saved.count / SAMPLE_ROWS + 1) {
        const enum standing standing = standing_of(store, &saved.items[i]);

        if (standing == STANDING_AS_IT_WAS)
            return true;
        any_gone |= standing == STANDING_GONE;
    }
    *committed = sound && any_gone;
    return true;
}
