#include "core/erase/witness.h"

#include "core/ports/saved_today.h"
#include "core/ports/store_calls.h"

/* A transaction took all of them or none. */
enum { SAMPLE_ROWS = 20 };

struct witness {
    struct row_set set;
    bool key_tells; /* that it is the same row, whatever its values */
    bool stands;
};

static void note_sighting(void *context, const struct sighting *sighting)
{
    struct witness *witness = context;
    bool same = true;

    for (size_t i = 0; i < witness->set.table->column_count; i++)
        same &= sighting->same[i] || !(witness->set.roles[i] & ROLE_ASSIGNED);
    witness->stands |= same || witness->key_tells;
}

/* Whatever cannot be read stands. An update that changed nothing is no witness. */
static bool stands(struct store *store, const struct saved_row *row, size_t *witnesses)
{
    SCOPED(arena) arena = {0};
    const struct table_today today = saved_table_today(store->targets->schema, row->table, &arena);
    struct row_change change;
    unsigned char *roles = NULL;
    struct error ignored;
    bool changed = false;

    if (today.flaw)
        return true;
    struct witness witness = {saved_row_today(row, &today, &change, &roles, &arena),
                              .key_tells = !row->after && schema_key_lasts(today.table)};
    for (size_t i = 0; i < today.table->column_count; i++) {
        changed |= (roles[i] & ROLE_ASSIGNED) != 0;
        witness.key_tells &= !((roles[i] & ROLE_KEY) && (roles[i] & ROLE_FINDS));
    }
    *witnesses += changed;
    return changed
           && (!store_find_rows(store, &witness.set, SIDE_TO,
                                (struct sighting_visitor){note_sighting, &witness}, &ignored)
               || witness.stands);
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
