/* The group's transaction, and the entry that records it. */
#include "core/undo/group.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/erase/budget.h"
#include "core/evidence/evidence.h"
#include "core/evidence/sums.h"
#include "core/ports/store_calls.h"

#include <stdlib.h>
#include <string.h>

/* Two nights may have saved rows with one rowid. The older gets a new one. */
static void drop_repeated_rowids(struct row_sets sets)
{
    for (const struct row_set *set = sets.items; set < sets.items + sets.count; set++) {
        SCOPED(set) rowids = {0};

        for (size_t i = 0; set->inserts && i < set->count; i++) {
            struct value *rowid = &set->rows[i].to[set->table->column_count];

            if (!value_set_add(&rowids, *rowid))
                *rowid = value_text(NULL);
        }
    }
}

static bool mark_begun(struct undo_group *group, bool begun, struct error *err)
{
    struct hashes fresh = {ARENA_NEW(&group->arena, struct hash, group->count), 0};
    struct set_change marks = {.name = group->database->begun_set, .at = clock_now()};

    for (size_t i = 0; i < group->count; i++)
        if (!group->begun[i])
            fresh.items[fresh.count++] = group->hashes.items[i];
    *(begun ? &marks.add : &marks.remove) = fresh;
    return session_write(group->database->undo->session, (struct ledger_change){.set = &marks},
                         err);
}

struct alteration {
    const struct row_set *set;
    bool *columns;
    size_t sighted;
};

static void note_alteration(void *context, const struct sighting *sighting)
{
    struct alteration *alteration = context;

    alteration->sighted++;
    for (size_t i = 0; i < alteration->set->table->column_count; i++)
        alteration->columns[i] |= (alteration->set->roles[i] & ROLE_ASSIGNED) && !sighting->same[i];
}

static void warn_of_alterations(struct undo_group *group, const struct row_set *set)
{
    struct store *store = group->database->store;
    struct alteration found = {set,
                               .columns = ARENA_NEW(&group->arena, bool, IMAGE_SIZE(set->table))};
    SCOPED(buffer) names = {0};
    struct error ignored;
    const bool read = store_find_rows(store, set, SIDE_TO,
                                      (struct sighting_visitor){note_alteration, &found}, &ignored);

    for (size_t i = 0; i < set->table->column_count; i++)
        if (found.columns[i])
            buffer_join(&names, ", ", set->table->columns[i].name);
    if (names.size || !read || found.sighted < set->count)
        diagnostics_warn(&group->database->undo->session->diagnostics,
                         "%s: a trigger altered rows of \"%s\" as they came back%s%s",
                         store->config->title, schema_label(set->table, &group->arena),
                         names.size ? ", in: " : "", buffer_text(&names));
}

static void warn_of_long_lock(const struct undo_group *group, struct lock_time time)
{
    if (budget_was_exceeded(&(struct budget){.ms = time.budget_ms}, time.held_ms))
        diagnostics_warn(&group->database->undo->session->diagnostics,
                         "%s: putting rows back kept locks for longer than \"lock_budget\"",
                         group->database->store->config->title);
}

static enum group_end send_rows(struct undo_group *group, struct row_sets sets, struct error *err)
{
    struct store *store = group->database->store;
    struct error unrecorded;

    drop_repeated_rowids(sets);
    if (!mark_begun(group, true, err))
        return GROUP_FAILED;
    store->lock_time =
        (struct lock_time){.budget_ms = settings_ms(&store->config->settings, "lock_budget")};
    const enum put_back_outcome outcome = store_put_back(store, sets.items, sets.count, err);
    warn_of_long_lock(group, store->lock_time);
    store->lock_time = (struct lock_time){0};
    for (size_t i = 0; outcome == PUT_BACK_ALTERED && i < sets.count; i++)
        warn_of_alterations(group, &sets.items[i]);
    if (outcome >= PUT_BACK_ALTERED)
        return GROUP_OK;
    if (outcome != PUT_BACK_UNKNOWN && !mark_begun(group, false, &unrecorded)) {
        *err = unrecorded;
        return GROUP_FAILED;
    }
    /* An engine that gave up may have committed. The next try finds that out, with fewer subjects
     * if it can; one alone must not be reported as left alone. */
    const bool too_much = outcome == PUT_BACK_UNKNOWN && err->kind == ERROR_TOO_LARGE;
    if (too_much && group->count == 1)
        err->kind = ERROR_TRANSIENT;
    return outcome == PUT_BACK_REFUSED || (too_much && group->count > 1) ? GROUP_REFUSED
                                                                         : GROUP_FAILED;
}

static int compare_handed(const void *a_row, const void *b_row)
{
    const struct handed_row *a = a_row;
    const struct handed_row *b = b_row;
    const int64_t a_seq = a->layout->batch.seq;
    const int64_t b_seq = b->layout->batch.seq;
    const int kinds = strcmp(a->heir.kind, b->heir.kind);

    if (a_seq != b_seq)
        return a_seq < b_seq ? -1 : 1;
    return kinds ? kinds : strcmp(a->heir.key, b->heir.key);
}

static struct undo_copies seal_handed(struct undo_group *group)
{
    struct undo_copies copies = {0};
    SCOPED(saved_text) rows = {0};

    if (group->handed_count)
        qsort(group->handed, group->handed_count, sizeof *group->handed, compare_handed);
    for (size_t i = 0; i < group->handed_count; i++) {
        const struct handed_row *handed = &group->handed[i];

        saved_write_row(&rows, &handed->row);
        if (i + 1 < group->handed_count && compare_handed(handed, handed + 1) == 0)
            continue;
        *ARENA_PUSH(&group->arena, copies.items, copies.count) = undo_log_seal(
            group->database->undo->session, handed->layout, handed->heir, &rows, &group->arena);
        saved_text_free(&rows);
    }
    return copies;
}

/* A dangling value is nobody, and has no tombstone. */
static bool describe_subjects(struct undo_group *group, struct hashes *revoked, cJSON *body,
                              struct error *err)
{
    enum tombstone_state *states = ARENA_NEW(&group->arena, enum tombstone_state, group->count);
    int64_t new_subjects = 0;

    *revoked = (struct hashes){ARENA_NEW(&group->arena, struct hash, group->count), 0};
    if (!session_tombstones(group->database->undo->session, group->hashes, NULL, states, err))
        return false;
    for (size_t i = 0; i < group->count; i++) {
        const struct undo_subject *subject = group_subject(group, i);

        if (!subject->subject.kind || subject->subject.kind->dangling)
            continue;
        revoked->items[revoked->count++] = subject->hash;
        new_subjects += states[i] != TOMBSTONE_NONE && !subject->recorded;
    }
    hashes_sort(*revoked);
    json_add_integer(body, "subjects", (int64_t)revoked->count);
    json_add_integer(body, "new_subjects", new_subjects);
    json_add_string(body, "attached", evidence_digest(*revoked).text);
    return true;
}

/* The rows of a transaction whose end was not seen are counted by the undo that finds them back. */
static bool is_put_back(const struct undo_group *group, const struct undo_row *row)
{
    return row->fate == ROW_DUE || (row->fate == ROW_BACK && group->begun[row->owner]);
}

static bool record(struct undo_group *group, struct error *err)
{
    const struct undo_database *database = group->database;
    struct session *session = database->undo->session;
    const struct copy_filter used = undo_copies_in(database, group->hashes);
    const struct set_change marks = {.name = database->begun_set, .remove = group->hashes};
    struct ledger_change change = {.undo_log = {.destroy = &used, .added = seal_handed(group)},
                                   .set = &marks};
    cJSON *body = cJSON_CreateObject();
    int64_t rows = 0;
    int64_t given_up = 0;

    json_add_string(body, "actor", session->actor);
    json_set_string(body, "instance", *database->instance ? database->instance : NULL);
    for (size_t i = 0; i < group->run_count; i++)
        json_push_once(json_list(body, "runs"), group->runs[i]);
    for (size_t i = 0; i < group->row_count; i++) {
        rows += is_put_back(group, &group->rows[i]);
        given_up += group->rows[i].fate == ROW_GIVEN_UP;
    }
    json_add_integer(body, "rows", rows);
    json_set_integer(body, "given_up_rows", given_up);
    if (describe_subjects(group, &change.survivors, body, err))
        return evidence_append(session, &(struct entry){.kind = "undo", .store = database->name},
                               body, change, NULL, err);
    cJSON_Delete(body);
    return false;
}

static struct undo_table *total_of(struct undo_group *group, const struct table *table)
{
    struct undo *undo = group->database->undo;
    const char *store = group->database->store->config->name;
    const char *label = schema_label(table, &group->arena);

    for (size_t i = 0; i < undo->table_count; i++)
        if (undo->tables[i].store == store && text_equal(undo->tables[i].table, label))
            return &undo->tables[i];
    struct undo_table *total = ARENA_PUSH(&undo->arena, undo->tables, undo->table_count);
    *total = (struct undo_table){store, .table = arena_string(&undo->arena, label)};
    return total;
}

static void credit(struct undo_group *group)
{
    const struct table *last = NULL;
    struct undo_table *total = NULL;

    for (const struct undo_row *row = group->rows; row < group->rows + group->row_count; row++) {
        if (!is_put_back(group, row) && row->fate != ROW_GIVEN_UP)
            continue;
        total = total && row->table == last ? total : total_of(group, row->table);
        last = row->table;
        if (row->fate == ROW_GIVEN_UP) {
            total->given_up++;
            continue;
        }
        ++*(row->change.from ? &total->updated : &total->inserted);
        group_subject(group, row->owner)->rows++;
    }
    group->database->undo->withheld_rows += group->withheld_rows;
    for (size_t i = 0; i < group->count; i++) {
        group->members[i]->state = UNDO_DONE;
        group_subject(group, i)->may_return = group_subject(group, i)->recorded = true;
        bits_add(&group->database->settled, group->members[i]->number);
    }
}

enum group_end group_put_back(struct undo_group *group, struct error *err)
{
    const bool dry = group->database->undo->dry;
    const struct row_sets sets = group_due_rows(group);
    const enum group_end end = dry || !sets.count ? GROUP_OK : send_rows(group, sets, err);

    if (end != GROUP_OK)
        return end;
    if (!dry && !record(group, err))
        return GROUP_FAILED;
    credit(group);
    return GROUP_OK;
}
