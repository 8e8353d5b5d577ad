#include "core/evidence/intent.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/text.h"
#include "core/evidence/shares.h"
#include "core/ports/store.h"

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

const char *intent_erased_set(const struct session *session, const struct store_config *config,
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
    const bool ok =
        session_tombstones(session, intent->tombstones, config->name, states, err)
        && (!count
            || session_set_times(session, intent_erased_set(session, config, &intent->arena),
                                 intent->tombstones, since, err));

    for (size_t i = 0; i < count; i++)
        if (states[i] == TOMBSTONE_HERE && !since[i])
            states[i] = TOMBSTONE_ELSEWHERE;
    return ok;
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
        sums_add_parts(item, sums[i]);
    }
}

bool tombstone_is_new(enum tombstone_state state)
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
        backlog[i] = tombstoned[i] && plan->first && tombstone_is_new(*states);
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
                     sums_by_target(batch, plan->rows, fresh_here, &intent->arena));
}

struct hashes intent_to_file(const struct intent *intent, struct hashes subjects)
{
    return json_flag(intent->body, "freeze") ? (struct hashes){subjects.items, 0} : subjects;
}

static bool append_intent(struct intent *intent, struct session *session, enum origin origin,
                          struct ledger_change change, struct error *err)
{
    const struct hashes filed = intent_to_file(intent, intent->tombstones);
    struct entry entry = {.kind = "intent", .store = intent->config ? intent->config->name : NULL};

    hashes_sort(intent->tombstones);
    json_add_string(intent->body, "origin", origin_names[origin]);
    json_add_integer(intent->body, "subjects", (int64_t)filed.count);
    json_add_string(intent->body, "attached", evidence_digest(filed).text);
    change.tombstones = filed;
    if (!evidence_append(session, &entry, cJSON_Duplicate(intent->body, true), change, NULL, err))
        return false;
    intent->seq = intent->layout.batch.seq = entry.seq;
    intent->at = entry.at;
    intent->own = true;
    return true;
}

const char *intent_parent_ids(const struct intent *intent)
{
    return json_string(intent->body, "parent_ids");
}

int64_t intent_undo_until(const struct intent *intent)
{
    return json_integer(intent->body, "undo_until");
}

static struct undo_log_change save_rows(struct intent *intent, const struct session *session,
                                        const struct intent_plan *plan, struct arena *arena)
{
    struct undo_log_change change = {.batch = &intent->layout.batch};

    intent->layout =
        undo_log_layout(session, intent->config, intent_instance(session, intent->config).text,
                        plan->saved->tables, &change.sealed_tables, &intent->arena);
    change.added =
        undo_log_seal_batch(session, &intent->layout, plan->batch,
                            subjects_with_rows(plan->batch, plan->rows, arena), plan->saved, arena);
    json_add_integer(intent->body, "undo_until", intent->layout.batch.expires_at);
    return change;
}

bool intent_open(struct intent *intent, struct session *session, const struct intent_plan *plan,
                 struct error *err)
{
    *intent = (struct intent){.config = plan->batch->config, .body = cJSON_CreateObject()};
    bool *tombstoned = subjects_with_rows(plan->batch, plan->rows, &intent->arena);
    const int64_t dangling = sums_leave_out_dangling(plan->batch, tombstoned);
    if (dangling)
        json_add_integer(intent->body, "dangling_values", dangling);
    intent->tombstones = sums_hash_chosen(session, plan->batch, tombstoned, &intent->arena);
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
    const struct facts facts = ids.value ? (struct facts){&ids, 1} : plan->confirmed;
    struct ledger_change change = {.facts = facts.items, .fact_count = facts.count};
    SCOPED(arena) copies = {0};
    if (plan->saved)
        change.undo_log = save_rows(intent, session, plan, &copies);
    return append_intent(intent, session, plan->origin, change, err);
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

bool intent_add_tombstones(struct session *session, struct hashes subjects, struct error *err)
{
    struct intent intent = {.body = cJSON_CreateObject(), .tombstones = subjects};

    cJSON_AddArrayToObject(intent.body, "targets");
    const bool tombstoned =
        append_intent(&intent, session, ORIGIN_REQUEST, (struct ledger_change){0}, err)
        && intent_close(&intent, session, &(struct batch_result){0}, NULL, err);
    intent_free(&intent);
    return tombstoned;
}
