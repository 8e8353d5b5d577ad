/* The ledger's leases and changes. */
#include "adapters/sql/ledger.h"

#include "base/clock.h"
#include "base/text.h"
#include "embedded_sql.h"

static bool may_take_over(const struct sql_ledger *ledger, const struct lease_terms *present,
                          const struct lease_terms *abandoned)
{
    return present->expires <= clock_now()
           || (abandoned && abandoned->expires == present->expires
               && text_equal(abandoned->holder, present->holder))
           || (ledger->engine->has_died && ledger->engine->has_died(ledger, present->holder));
}

/* The asker shows itself alive first, as it must to see whether others are. */
static bool read_lease(struct sql_ledger *ledger, const struct lease_terms *asker,
                       struct arena *arena, struct lease_terms *present, struct error *err)
{
    struct sql_rows rows;
    const bool read =
        (ledger->read_only || !ledger->engine->show_alive
         || ledger->engine->show_alive(ledger, asker->holder, err))
        && ledger_query(ledger, LEDGER_STATEMENT(arena, sql_ledger_lease, value_text(asker->name)),
                        arena, &rows, err);

    *present = (struct lease_terms){.holder = ""};
    if (read && rows.count && value_as_text(rows.cells[0])) {
        present->holder = value_as_text(rows.cells[0]);
        present->expires = value_as_integer(rows.cells[1]);
    }
    return read;
}

static bool find_holder(struct ledger *base, const char *name, struct arena *arena,
                        const char **holder, struct error *err)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;
    struct lease_terms present;
    const bool read = read_lease(ledger, &(struct lease_terms){name, "", 0}, arena, &present, err);

    *holder = may_take_over(ledger, &present, NULL) ? NULL : present.holder;
    return read;
}

static bool acquire(struct ledger *base, const struct lease_terms *terms,
                    const struct lease_terms *abandoned, struct arena *arena,
                    struct lease_terms *found, bool *won, struct error *err)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;
    struct ledger_transaction transaction = {0};
    struct lease_terms present;
    bool ok = read_lease(ledger, terms, arena, &present, err);

    *won = false;
    if (ok
        && (text_equal(present.holder, terms->holder)
            || may_take_over(ledger, &present, abandoned))) {
        ledger_require(&transaction,
                       LEDGER_STATEMENT(arena, sql_ledger_take_lease, value_text(terms->name),
                                        value_text(terms->holder), value_integer(terms->expires),
                                        value_text(present.holder),
                                        value_integer(present.expires)));
        ok = ledger_commit(ledger, &transaction, err);
        *won = ok && !transaction.refused;
    }
    *found = present;
    arena_free(&transaction.arena);
    return ok;
}

static bool release(struct ledger *ledger, const struct lease_terms *terms, struct error *err)
{
    struct ledger_transaction transaction = {0};

    ledger_add(&transaction, LEDGER_STATEMENT(&transaction.arena, sql_ledger_release_lease,
                                              value_text(terms->name), value_text(terms->holder)));
    const bool done = ledger_commit((struct sql_ledger *)ledger, &transaction, err);
    arena_free(&transaction.arena);
    return done;
}

static void add_hashes(struct ledger_transaction *transaction, const char *text, struct value owner,
                       struct hashes hashes)
{
    if (hashes.count) {
        const struct value list = ledger_hash_list(&transaction->arena, hashes);

        ledger_add(transaction, LEDGER_STATEMENT(&transaction->arena, text, owner, list));
    }
}

static void add_entry(struct ledger_transaction *transaction, const struct ledger_change *change)
{
    const struct entry *entry = change->entry;
    const struct value seq = value_integer(entry->seq);
    const struct value closes = entry->closes ? value_integer(entry->closes) : value_text(NULL);

    ledger_require(transaction,
                   LEDGER_STATEMENT(&transaction->arena, sql_ledger_add_entry, seq,
                                    value_integer(entry->at), value_text(entry->job),
                                    value_text(entry->run), value_text(entry->kind),
                                    value_text(entry->store), value_text(entry->state), closes,
                                    value_text(entry->body), value_text(entry->hash)));
    add_hashes(transaction, sql_ledger_add_tombstones, seq, change->tombstones);
    add_hashes(transaction, sql_ledger_add_survivors, seq, change->survivors);
}

static void add_claim(struct ledger_transaction *transaction, const struct claim_change *claim)
{
    ledger_add(transaction,
               LEDGER_STATEMENT(&transaction->arena, sql_ledger_set_claim, value_text(claim->job),
                                value_text(claim->day), value_text(claim->run),
                                value_text(claim->state), value_integer(claim->at)));
}

static void add_fact(struct ledger_transaction *transaction, const struct fact *fact)
{
    struct arena *arena = &transaction->arena;
    const struct value name = value_text(fact->name);

    ledger_add(transaction, fact->value ? LEDGER_STATEMENT(arena, sql_ledger_set_fact, name,
                                                           value_text(fact->value))
                                        : LEDGER_STATEMENT(arena, sql_ledger_drop_fact, name));
}

static void add_request(struct ledger_transaction *transaction, const struct request *request)
{
    const char *text = request->version == 1 ? sql_ledger_add_request : sql_ledger_replace_request;

    ledger_require(
        transaction,
        LEDGER_STATEMENT(&transaction->arena, text, value_text(request->id),
                         value_integer(request->version), value_text(request->job),
                         value_text(request->kind), value_text(request->sealed_key),
                         value_text(request->state), value_text(request->catalog),
                         value_integer(request->living), value_integer(request->attempts),
                         value_integer(request->accepted_at), value_integer(request->due_at),
                         value_integer(request->ended_at), value_text(request->receipt),
                         value_text(request->reference), value_integer(request->received_at)));
}

static void add_holds(struct ledger_transaction *transaction, struct legal_holds placed,
                      struct legal_holds ended)
{
    struct arena *arena = &transaction->arena;

    for (size_t i = 0; i < ended.count; i++)
        ledger_require(transaction,
                       LEDGER_STATEMENT(arena, sql_ledger_end_hold, value_text(ended.items[i].id),
                                        value_integer(ended.items[i].ends_at)));
    for (size_t i = 0; i < placed.count; i++) {
        const struct legal_hold *hold = &placed.items[i];

        ledger_add(transaction,
                   LEDGER_STATEMENT(arena, sql_ledger_place_hold, value_text(hold->id),
                                    value_text(hold->subject), value_text(hold->job),
                                    value_text(hold->kind), value_text(hold->sealed_key),
                                    value_text(hold->reason), value_text(hold->actor),
                                    value_integer(hold->placed_at), value_integer(hold->ends_at)));
    }
}

static void add_marks(struct ledger_transaction *transaction, const struct set_change *set)
{
    const struct value name = value_text(set->name);

    add_hashes(transaction, sql_ledger_remove_marks, name, set->remove);
    if (set->within)
        ledger_add(transaction, LEDGER_STATEMENT(&transaction->arena, sql_ledger_narrow_marks, name,
                                                 value_text(set->within)));
    if (set->add.count) {
        const struct value list = ledger_hash_list(&transaction->arena, set->add);

        ledger_add(transaction, LEDGER_STATEMENT(&transaction->arena, sql_ledger_add_marks, name,
                                                 list, value_integer(set->at)));
    }
}

static void add_change(struct ledger_transaction *transaction, const struct ledger_change *change)
{
    struct arena *arena = &transaction->arena;
    const struct lease_terms *lease = change->lease;

    if (lease)
        ledger_require(transaction,
                       LEDGER_STATEMENT(arena, sql_ledger_renew_lease, value_text(lease->name),
                                        value_text(lease->holder), value_integer(lease->expires)));
    if (change->entry)
        add_entry(transaction, change);
    if (change->claim)
        add_claim(transaction, change->claim);
    for (size_t i = 0; i < change->fact_count; i++)
        add_fact(transaction, &change->facts[i]);
    for (size_t i = 0; i < change->requests.count; i++)
        add_request(transaction, &change->requests.items[i]);
    add_holds(transaction, change->placed_holds, change->ended_holds);
    ledger_add_undo_log(transaction, change);
    if (change->drop_sets_prefix)
        ledger_add(transaction, LEDGER_STATEMENT(arena, sql_ledger_drop_marks,
                                                 value_text(change->drop_sets_prefix),
                                                 value_integer(change->drop_sets_before)));
    if (change->set)
        add_marks(transaction, change->set);
}

/* After a lost reply, what refused the second attempt may be the first one's own work. */
static bool find_own_work(struct sql_ledger *ledger, const struct ledger_change *change,
                          struct arena *arena, enum write_result *result, struct error *err)
{
    const struct request *request = change->requests.items;
    struct sql_statement statement;
    struct sql_rows rows;

    if (change->entry)
        statement =
            LEDGER_STATEMENT(arena, sql_ledger_entry_written, value_integer(change->entry->seq),
                             value_text(change->entry->hash));
    else if (*result == WRITE_CONFLICT)
        statement = LEDGER_STATEMENT(arena, sql_ledger_request_written, value_text(request->id),
                                     value_integer(request->version), value_text(request->state));
    else
        return true;
    if (!ledger_query(ledger, statement, arena, &rows, err))
        return false;
    if (rows.count)
        *result = WRITE_DONE;
    return true;
}

static bool write_change(struct ledger *base, const struct ledger_change *change,
                         enum write_result *result, struct error *err)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;
    struct ledger_transaction transaction = {0};

    add_change(&transaction, change);
    bool ok = ledger_commit(ledger, &transaction, err);
    if (ok && !transaction.refused) {
        *result = WRITE_DONE;
    } else if (ok) {
        *result = change->lease && transaction.refused_at == 0 ? WRITE_LEASE_LOST : WRITE_CONFLICT;
        ok =
            !transaction.in_doubt || find_own_work(ledger, change, &transaction.arena, result, err);
    }
    arena_free(&transaction.arena);
    return ok;
}

void ledger_provide_writing(struct ledger_operations *operations)
{
    operations->acquire = acquire;
    operations->release = release;
    operations->holder = find_holder;
    operations->write = write_change;
}
