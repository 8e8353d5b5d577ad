/* The entry that closes an intent: what went, and who survived. */
#include "core/evidence/intent.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/evidence/shares.h"
#include "core/ports/store.h"

/* An outcome in the making. */
struct new_outcome {
    const struct intent *intent;
    const struct batch_result *after;
    const struct target_sum *left;
    struct hashes survivors;
    struct hashes gone;
    bool any_left; /* of the survivors, or of the dangling values */
    int64_t rows;
    int64_t new_in_store; /* of those gone: not yet erased in any instance of the template */
    cJSON *body;
};

static void part_survivors(struct new_outcome *outcome, const struct session *session,
                           struct arena *arena)
{
    const struct hashes tombstoned = outcome->intent->tombstones;
    const struct batch_result *after = outcome->after;
    struct hashes remaining = {0};

    if (after->batch) {
        bool *with_rows = subjects_with_rows(after->batch, after->left, arena);

        outcome->any_left =
            sums_leave_out_dangling(after->batch, with_rows) || after->undone || after->unfinished;
        outcome->left = sums_by_target(after->batch, after->left, with_rows, arena);
        remaining = sums_hash_chosen(session, after->batch, with_rows, arena);
        hashes_sort(remaining);
    } else if (outcome->intent->config) {
        outcome->left = ARENA_NEW(arena, struct target_sum, outcome->intent->config->target_count);
    }
    outcome->survivors.items = ARENA_NEW(arena, struct hash, tombstoned.count);
    outcome->gone.items = ARENA_NEW(arena, struct hash, tombstoned.count);
    for (size_t i = 0; i < tombstoned.count; i++) {
        struct hashes *side =
            after->undone || after->unfinished || hashes_find(remaining, &tombstoned.items[i])
                ? &outcome->survivors
                : &outcome->gone;

        side->items[side->count++] = tombstoned.items[i];
    }
    outcome->any_left |= outcome->survivors.count > 0;
    outcome->survivors = intent_to_file(outcome->intent, outcome->survivors);
    outcome->gone = intent_to_file(outcome->intent, outcome->gone);
}

/* What went from a planned target. One that has left the catalog shares the fate of the batch. */
static struct target_sum went(const struct new_outcome *outcome, const cJSON *planned, size_t index)
{
    struct target_sum all = {json_integer(planned, "rows"), json_integer(planned, "subjects"),
                             json_integer(planned, "others_rows"),
                             json_integer(planned, "dangling_rows")};

    if (index == outcome->intent->config->target_count || outcome->after->undone)
        return outcome->any_left ? (struct target_sum){0} : all;
    const int64_t *told = outcome->after->told;
    const bool exact = told && told[index] != ROWS_UNTOLD
                       && target_erases(&outcome->intent->config->targets[index]);
    const int64_t others =
        outcome->left[index].rows + (outcome->after->taken ? outcome->after->taken[index] : 0);
    all.rows = exact ? told[index] : MAX(all.rows - others, 0);
    all.subjects = MAX(all.subjects - outcome->left[index].subjects, 0);
    return all;
}

static void count_targets(struct new_outcome *outcome, int64_t *erased)
{
    const struct store_config *config = outcome->intent->config;
    cJSON *targets = cJSON_AddArrayToObject(outcome->body, "targets");

    if (!config) /* an intent without rows names no store */
        return;
    FOR_EACH_JSON (planned, json_member(outcome->intent->body, "targets")) {
        const bool retained =
            text_equal(json_string(planned, "action"), action_names[ACTION_RETAIN]);
        size_t index = 0;

        while (index < config->target_count
               && !text_equal(target_id(&config->targets[index]).text, json_string(planned, "id")))
            index++;
        const struct target_sum sum = went(outcome, planned, index);
        if (!sum.rows || (retained && !outcome->gone.count))
            continue;
        cJSON *item = cJSON_Duplicate(planned, true);
        cJSON_DeleteItemFromObject(item, "rows");
        cJSON_DeleteItemFromObject(item, "subjects");
        cJSON_DeleteItemFromObject(item, "others_rows");
        cJSON_DeleteItemFromObject(item, "dangling_rows");
        json_add_integer(item, "rows", sum.rows);
        json_add_integer(item, "subjects", sum.subjects);
        sums_add_parts(item, sum);
        cJSON_AddItemToArray(targets, item);
        outcome->rows += retained ? 0 : sum.rows;
        if (erased && !retained && index < config->target_count)
            erased[index] += sum.rows;
    }
}

static void add_shares(struct new_outcome *outcome, const struct session *session)
{
    const cJSON *planned = json_member(outcome->intent->body, "shares");
    const struct batch_result *after = outcome->after;

    if (!planned || after->undone)
        return;
    cJSON *left = after->batch ? shares_of(session, after->batch, after->left) : NULL;
    cJSON_AddItemToObject(outcome->body, "shares", shares_less(planned, left));
    cJSON_Delete(left);
}

static struct undo_copies corrected_copies(const struct new_outcome *outcome,
                                           const struct session *session, struct arena *arena)
{
    const struct batch_result *after = outcome->after;

    if (!after->corrected)
        return (struct undo_copies){0};
    return undo_log_seal_batch(session, &outcome->intent->layout, after->batch,
                               ARENA_NEW(arena, bool, after->batch->count), after->corrected,
                               arena);
}

static bool append_outcome(struct new_outcome *outcome, struct session *session,
                           int64_t new_subjects, struct error *err)
{
    const struct intent *intent = outcome->intent;
    struct entry entry = {.kind = "outcome", .closes = intent->seq, .state = "verified"};
    const int64_t undo_until = intent_undo_until(intent);
    const int64_t until = MAX(outcome->after->restorable_until, undo_until);
    const struct copy_filter own_copies = {.seq = intent->seq};

    entry.store = intent->config ? intent->config->name : NULL;
    if (outcome->any_left && outcome->after->sent.count)
        entry.state = "pending";
    else if (outcome->any_left)
        entry.state = outcome->rows || outcome->gone.count ? "partial" : "undone";
    json_add_string(outcome->body, "origin", json_string(intent->body, "origin"));
    json_add_integer(outcome->body, "subjects", (int64_t)outcome->gone.count);
    json_add_integer(outcome->body, "new_subjects", new_subjects);
    json_add_integer(outcome->body, "backlog_subjects",
                     MIN(json_integer(intent->body, "backlog_subjects"), new_subjects));
    json_add_integer(outcome->body, "rows", outcome->rows);
    json_add_string(outcome->body, "restorable_until",
                    until && outcome->rows ? clock_timestamp(until).text : NULL);
    if (undo_until && !outcome->after->undone)
        json_add_integer(outcome->body, "undo_until", undo_until);
    json_add_string(outcome->body, "attached", evidence_digest(outcome->survivors).text);
    struct fact no_ids = {intent_parent_ids(intent), NULL};
    SCOPED(arena) arena = {0};
    struct set_change erased = {.add = outcome->gone, .at = clock_now()};
    if (intent->config && intent->config->instance) {
        json_add_string(outcome->body, "instance", json_string(intent->body, "instance"));
        json_add_integer(outcome->body, "new_in_store", outcome->new_in_store);
        erased.name = intent_erased_set(session, intent->config, &arena);
    }
    const struct facts facts =
        no_ids.name && outcome->after->undone ? (struct facts){&no_ids, 1} : outcome->after->sent;
    const struct undo_log_change copies = {
        .destroy = undo_until && outcome->after->undone ? &own_copies : NULL,
        .corrected = corrected_copies(outcome, session, &arena)};
    const struct ledger_change change = {.survivors = outcome->survivors,
                                         .undo_log = copies,
                                         .set = erased.name ? &erased : NULL,
                                         .facts = facts.items,
                                         .fact_count = facts.count};
    return evidence_append(session, &entry, outcome->body, change, NULL, err);
}

bool intent_close(const struct intent *intent, struct session *session,
                  const struct batch_result *after, int64_t *erased, struct error *err)
{
    struct new_outcome outcome = {intent, after, .body = cJSON_CreateObject()};
    SCOPED(arena) arena = {0};
    int64_t new_subjects = 0;

    part_survivors(&outcome, session, &arena);
    count_targets(&outcome, erased);
    add_shares(&outcome, session);
    enum tombstone_state *states = ARENA_NEW(&arena, enum tombstone_state, outcome.gone.count);
    const char *template = intent->config && intent->config->instance ? intent->config->name : NULL;
    bool ok = session_tombstones(session, outcome.gone, template, states, err);
    for (size_t i = 0; i < outcome.gone.count; i++) {
        new_subjects += tombstone_is_new(states[i]);
        outcome.new_in_store += states[i] != TOMBSTONE_HERE;
    }
    if (ok)
        ok = append_outcome(&outcome, session, new_subjects, err);
    else
        cJSON_Delete(outcome.body);
    return ok;
}
