#include "core/evidence/intent.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/text.h"
#include "core/evidence/shares.h"
#include "core/ports/store.h"

#include <stdlib.h>
#include <string.h>

struct instance_tag intent_instance(const struct session *session,
                                    const struct store_config *config)
{
    struct instance_tag tag = {""};

    if (config->instance) {
        const struct hash hash = hasher_hash(session->hasher, "\ninstance\n", config->instance,
                                             strlen(config->instance));

        text_to_hex(tag.text, hash.bytes, sizeof tag.text / 2);
    }
    return tag;
}

bool intent_is_in(const struct session *session, const struct entry *entry, const cJSON *body,
                  const struct store_config *config)
{
    const char *instance = json_string(body, "instance");

    if (!text_equal(entry->store, config ? config->name : ""))
        return false;
    return !config || (config->is_template && !config->instance)
           || text_equal(instance ? instance : "", intent_instance(session, config).text);
}

/* The tombstones know only the template, so each instance has a set of those erased in it. */
static const char *erased_set(const struct session *session, const struct store_config *config,
                              struct arena *arena)
{
    return arena_printf(arena, "erased:%s:%s", config->name, intent_instance(session, config).text);
}

static bool read_states(struct intent *intent, const struct session *session,
                        enum tombstone_state *states, struct error *err)
{
    const struct store_config *config = intent->config;
    const size_t count = config->instance ? intent->tombstones.count : 0;
    int64_t *since = ARENA_NEW(&intent->arena, int64_t, count);
    const bool ok = session_tombstones(session, intent->tombstones, config->name, states, err)
                    && (!count
                        || session_set_times(session, erased_set(session, config, &intent->arena),
                                             intent->tombstones, since, err));

    for (size_t i = 0; i < count; i++)
        if (states[i] == TOMBSTONE_HERE && !since[i])
            states[i] = TOMBSTONE_ELSEWHERE;
    return ok;
}

bool *subjects_with_rows(const struct batch *batch, const struct tally *tally, struct arena *arena)
{
    bool *with_rows = ARENA_NEW(arena, bool, batch->count);

    for (size_t i = 0; i < tally->count; i++)
        if (target_erases(&batch->config->targets[tally->items[i].target]))
            with_rows[tally->items[i].subject] = true;
    return with_rows;
}

/* A dangling value is nobody, and so gets no tombstone. Gives how many were taken out. */
static int64_t leave_out_dangling(const struct batch *batch, bool *chosen)
{
    int64_t count = 0;

    for (size_t i = 0; i < batch->count; i++) {
        count += chosen[i] && batch->subjects[i].kind->dangling;
        chosen[i] &= !batch->subjects[i].kind->dangling;
    }
    return count;
}

static struct hashes hash_chosen(const struct session *session, const struct batch *batch,
                                 const bool *chosen, struct arena *arena)
{
    struct hashes hashes = {ARENA_NEW(arena, struct hash, batch->count), 0};

    for (size_t i = 0; i < batch->count; i++)
        if (chosen[i])
            hashes.items[hashes.count++] = session_hash(session, &batch->subjects[i]);
    return hashes;
}

static void sort_hashes(struct hashes hashes)
{
    qsort(hashes.items, hashes.count, sizeof *hashes.items, hash_compare);
}

const struct hash *hashes_find(struct hashes sorted, const struct hash *hash)
{
    return sorted.count ? bsearch(hash, sorted.items, sorted.count, sizeof *hash, hash_compare)
                        : NULL;
}

struct target_sum {
    int64_t rows;
    int64_t subjects;
    int64_t others_rows;
    int64_t dangling_rows;
};

/* The parts of a target's `rows` that the evidence tells apart, where there are any. */
static void add_parts(cJSON *item, struct target_sum sum)
{
    if (sum.others_rows)
        json_add_integer(item, "others_rows", MIN(sum.others_rows, sum.rows));
    if (sum.dangling_rows)
        json_add_integer(item, "dangling_rows", MIN(sum.dangling_rows, sum.rows));
}

/* Retained rows count only for the subjects in `retaining`. */
static struct target_sum *sum_by_target(const struct batch *batch, const struct tally *tally,
                                        const bool *retaining, struct arena *arena)
{
    struct target_sum *sums = ARENA_NEW(arena, struct target_sum, batch->config->target_count);
    SCOPED(bits) counted = {0};

    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_item *item = &tally->items[i];
        const size_t pair = item->target * batch->count + item->subject;

        if (!target_erases(&batch->config->targets[item->target]) && !retaining[item->subject])
            continue;
        const bool dangling = batch->subjects[item->subject].kind->dangling;
        sums[item->target].rows += item->rows;
        sums[item->target].others_rows += item->others ? item->rows : 0;
        sums[item->target].dangling_rows += dangling ? item->rows : 0;
        if (dangling || !item->rows)
            continue;
        sums[item->target].subjects += !bits_has(&counted, pair);
        bits_add(&counted, pair);
    }
    return sums;
}

static void describe_targets(cJSON *body, const struct intent_plan *plan,
                             const struct target_sum *sums)
{
    const struct store_config *config = plan->batch->config;
    cJSON *targets = cJSON_AddArrayToObject(body, "targets");

    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];

        if (!sums[i].rows)
            continue;
        cJSON *item = json_push_object(targets);
        json_add_string(item, "id", target_id(target).text);
        target_to_json(target, item);
        if (target->reason)
            json_add_string(item, "reason", target->reason);
        if (plan->first && plan->first[i])
            cJSON_AddTrueToObject(item, "first");
        json_add_integer(item, "rows", sums[i].rows);
        json_add_integer(item, "subjects",
                         plan->counted && bits_has(plan->counted, i) ? 0 : sums[i].subjects);
        add_parts(item, sums[i]);
    }
}

static bool is_new(enum tombstone_state state)
{
    return state == TOMBSTONE_NONE || state == TOMBSTONE_INTENDED;
}

/* The store's oldest outcome, if it is among the ledger's first few; else NULL. */
static bool read_first_outcome(struct intent *intent, struct session *session, cJSON **body,
                               struct error *err)
{
    enum { OUTCOMES_SEARCHED = 64 };
    const struct entry_filter filter = {.kind = "outcome", .limit = OUTCOMES_SEARCHED};
    struct entries entries;

    if (!session_entries(session, filter, &intent->arena, &entries, err))
        return false;
    for (size_t i = 0; i < entries.count; i++)
        if (text_equal(entries.items[i].store, intent->config->name))
            return evidence_parse(&entries.items[i], &intent->arena, body, err);
    return true;
}

/* Finds the targets that earlier erasures may have lacked, so that no row there can be said to
 * have come back. One that the store's first erasure covered is none, though no night has swept it.
 * A `scrub` may have had a smaller `set` then. */
static bool find_added(struct intent *intent, struct session *session, const bool *first,
                       const enum tombstone_state *states, bool *added, struct error *err)
{
    const struct store_config *config = intent->config;
    bool any_first = false;
    bool any_erased = false;
    cJSON *outcome = NULL;

    for (size_t i = 0; first && i < config->target_count; i++) {
        added[i] = first[i];
        any_first |= first[i];
    }
    for (size_t i = 0; i < intent->tombstones.count; i++)
        any_erased |= states[i] == TOMBSTONE_HERE;
    if (any_first && any_erased && !read_first_outcome(intent, session, &outcome, err))
        return false;
    for (size_t i = 0; outcome && i < config->target_count; i++) {
        const struct target *target = &config->targets[i];
        const struct target_id id = target_id(target);

        FOR_EACH_JSON (item, json_member(outcome, "targets"))
            if (target->action != ACTION_SCRUB && text_equal(json_string(item, "id"), id.text)
                && text_equal(json_string(item, "action"), action_names[target->action]))
                added[i] = false;
    }
    return true;
}

/* `states` go by the subjects with a tombstone, in the order of the batch. */
static void describe_plan(struct intent *intent, const struct intent_plan *plan,
                          const bool *tombstoned, const enum tombstone_state *states,
                          const bool *added)
{
    const struct batch *batch = plan->batch;
    bool *fresh_here = ARENA_NEW(&intent->arena, bool, batch->count);
    bool *backlog = ARENA_NEW(&intent->arena, bool, batch->count);
    int64_t backlog_count = 0;

    for (size_t i = 0; i < batch->count; i++) {
        fresh_here[i] = tombstoned[i] && *states != TOMBSTONE_HERE;
        backlog[i] = tombstoned[i] && plan->first && is_new(*states);
        states += tombstoned[i];
    }
    for (size_t i = 0; i < plan->rows->count; i++) {
        const struct tally_item *item = &plan->rows->items[i];

        if (!target_erases(&batch->config->targets[item->target]) || !tombstoned[item->subject])
            continue;
        if (!fresh_here[item->subject] && !added[item->target])
            intent->returned_rows += item->rows;
        backlog[item->subject] &= plan->first && plan->first[item->target];
    }
    for (size_t i = 0; i < batch->count; i++)
        backlog_count += backlog[i];
    json_add_integer(intent->body, "backlog_subjects", backlog_count);
    describe_targets(intent->body, plan,
                     sum_by_target(batch, plan->rows, fresh_here, &intent->arena));
}

static struct hashes to_file(const struct intent *intent, struct hashes subjects)
{
    return json_flag(intent->body, "freeze") ? (struct hashes){subjects.items, 0} : subjects;
}

static bool append_intent(struct intent *intent, struct session *session, enum origin origin,
                          struct facts facts, struct error *err)
{
    const struct hashes filed = to_file(intent, intent->tombstones);
    struct entry entry = {.kind = "intent", .store = intent->config ? intent->config->name : NULL};

    sort_hashes(intent->tombstones);
    json_add_string(intent->body, "origin", origin_names[origin]);
    json_add_integer(intent->body, "subjects", (int64_t)filed.count);
    json_add_string(intent->body, "attached", evidence_digest(filed).text);
    const struct ledger_change change = {
        .tombstones = filed, .facts = facts.items, .fact_count = facts.count};
    if (!evidence_append(session, &entry, cJSON_Duplicate(intent->body, true), change, NULL, err))
        return false;
    intent->seq = entry.seq;
    intent->at = entry.at;
    intent->own = true;
    return true;
}

const char *intent_parent_ids(const struct intent *intent)
{
    return json_string(intent->body, "parent_ids");
}

bool intent_open(struct intent *intent, struct session *session, const struct intent_plan *plan,
                 struct error *err)
{
    *intent = (struct intent){.config = plan->batch->config, .body = cJSON_CreateObject()};
    bool *tombstoned = subjects_with_rows(plan->batch, plan->rows, &intent->arena);
    const int64_t dangling = leave_out_dangling(plan->batch, tombstoned);
    if (dangling)
        json_add_integer(intent->body, "dangling_values", dangling);
    intent->tombstones = hash_chosen(session, plan->batch, tombstoned, &intent->arena);
    enum tombstone_state *states =
        ARENA_NEW(&intent->arena, enum tombstone_state, intent->tombstones.count);
    bool *added = ARENA_NEW(&intent->arena, bool, intent->config->target_count);

    if (intent->config->instance)
        json_add_string(intent->body, "instance", intent_instance(session, intent->config).text);
    if (!read_states(intent, session, states, err)
        || !find_added(intent, session, plan->first, states, added, err))
        return false;
    describe_plan(intent, plan, tombstoned, states, added);
    json_add_integer(intent->body, "planned_after", plan->planned_after);
    if (plan->piece_of)
        json_add_integer(intent->body, "piece_of", plan->piece_of);
    if (plan->origin == ORIGIN_REQUEST)
        cJSON_AddItemToObject(intent->body, "shares", shares_of(session, plan->batch, plan->rows));
    if (plan->batch->freezing)
        cJSON_AddTrueToObject(intent->body, "freeze");
    if (plan->confirmed.count)
        cJSON_AddTrueToObject(intent->body, "confirmed");
    struct fact ids = plan->parent_ids;
    if (ids.value)
        json_add_string(intent->body, "parent_ids", ids.name);
    return append_intent(intent, session, plan->origin,
                         ids.value ? (struct facts){&ids, 1} : plan->confirmed, err);
}

bool intent_load(struct intent *intent, struct session *session, const struct store_config *config,
                 const struct entry *entry, const cJSON *body, struct error *err)
{
    *intent = (struct intent){.config = config,
                              .seq = entry->seq,
                              .at = entry->at,
                              .own = text_equal(entry->run, session->id),
                              .body = cJSON_Duplicate(body, true)};
    if (!json_flag(body, "freeze"))
        return session_attached(session, entry->seq, &intent->arena, &intent->tombstones, err);
    intent->tombstones = shares_subjects(json_member(body, "shares"), &intent->arena);
    return true;
}

void intent_free(struct intent *intent)
{
    cJSON_Delete(intent->body);
    arena_free(&intent->arena);
    *intent = (struct intent){0};
}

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
            leave_out_dangling(after->batch, with_rows) || after->undone || after->unfinished;
        outcome->left = sum_by_target(after->batch, after->left, with_rows, arena);
        remaining = hash_chosen(session, after->batch, with_rows, arena);
        sort_hashes(remaining);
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
    outcome->survivors = to_file(outcome->intent, outcome->survivors);
    outcome->gone = to_file(outcome->intent, outcome->gone);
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
        add_parts(item, sum);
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

static bool append_outcome(struct new_outcome *outcome, struct session *session,
                           int64_t new_subjects, struct error *err)
{
    const struct intent *intent = outcome->intent;
    struct entry entry = {.kind = "outcome", .closes = intent->seq, .state = "verified"};
    const int64_t until = outcome->after->restorable_until;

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
    json_add_string(outcome->body, "attached", evidence_digest(outcome->survivors).text);
    struct fact no_ids = {intent_parent_ids(intent), NULL};
    SCOPED(arena) arena = {0};
    struct set_change erased = {.add = outcome->gone, .at = clock_now()};
    if (intent->config && intent->config->instance) {
        json_add_string(outcome->body, "instance", json_string(intent->body, "instance"));
        json_add_integer(outcome->body, "new_in_store", outcome->new_in_store);
        erased.name = erased_set(session, intent->config, &arena);
    }
    const struct facts facts =
        no_ids.name && outcome->after->undone ? (struct facts){&no_ids, 1} : outcome->after->sent;
    const struct ledger_change change = {.survivors = outcome->survivors,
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
        new_subjects += is_new(states[i]);
        outcome.new_in_store += states[i] != TOMBSTONE_HERE;
    }
    if (ok)
        ok = append_outcome(&outcome, session, new_subjects, err);
    else
        cJSON_Delete(outcome.body);
    return ok;
}

bool intent_add_tombstones(struct session *session, struct hashes subjects, struct error *err)
{
    struct intent intent = {.body = cJSON_CreateObject(), .tombstones = subjects};

    cJSON_AddArrayToObject(intent.body, "targets");
    const bool tombstoned = append_intent(&intent, session, ORIGIN_REQUEST, (struct facts){0}, err)
                            && intent_close(&intent, session, &(struct batch_result){0}, NULL, err);
    intent_free(&intent);
    return tombstoned;
}
