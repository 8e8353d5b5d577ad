#include "core/evidence/intent.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/text.h"
#include "core/ports/store.h"
#include "core/ports/target.h"

#include <stdlib.h>

bool *subjects_with_rows(const struct batch *batch, const struct tally *tally, struct arena *arena)
{
    bool *with_rows = ARENA_NEW(arena, bool, batch->count);

    for (size_t i = 0; i < tally->count; i++)
        if (target_erases(&batch->config->targets[tally->items[i].target]))
            with_rows[tally->items[i].subject] = true;
    return with_rows;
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
};

/* Retained rows count only for the subjects in `retaining`. */
static struct target_sum *sum_by_target(const struct batch *batch, const struct tally *tally,
                                        const bool *retaining, struct arena *arena)
{
    struct target_sum *sums = ARENA_NEW(arena, struct target_sum, batch->config->target_count);
    struct bits counted = {0};

    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_item *item = &tally->items[i];
        const size_t pair = item->target * batch->count + item->subject;

        if (!target_erases(&batch->config->targets[item->target]) && !retaining[item->subject])
            continue;
        sums[item->target].rows += item->rows;
        sums[item->target].subjects += !bits_has(&counted, pair);
        bits_add(&counted, pair);
    }
    bits_free(&counted);
    return sums;
}

static void describe_targets(cJSON *body, const struct intent_draft *draft,
                             const struct target_sum *sums)
{
    const struct store_config *config = draft->batch->config;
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
        if (draft->first && draft->first[i])
            cJSON_AddTrueToObject(item, "first");
        json_add_integer(item, "rows", sums[i].rows);
        json_add_integer(item, "subjects", sums[i].subjects);
    }
}

static bool is_new(enum burial burial)
{
    return burial == BURIAL_NONE || burial == BURIAL_INTENDED;
}

/* `burials` go by the buried subjects, in the order of the batch. */
static void describe_plan(struct intent *intent, const struct intent_draft *draft,
                          const bool *buried, const enum burial *burials)
{
    const struct batch *batch = draft->batch;
    bool *fresh_here = ARENA_NEW(&intent->arena, bool, batch->count);
    bool *backlog = ARENA_NEW(&intent->arena, bool, batch->count);
    int64_t backlog_count = 0;

    for (size_t i = 0; i < batch->count; i++) {
        fresh_here[i] = buried[i] && *burials != BURIAL_HERE;
        backlog[i] = buried[i] && draft->first && is_new(*burials);
        burials += buried[i];
    }
    for (size_t i = 0; i < draft->rows->count; i++) {
        const struct tally_item *item = &draft->rows->items[i];

        if (!target_erases(&batch->config->targets[item->target]))
            continue;
        intent->returned_rows += fresh_here[item->subject] ? 0 : item->rows;
        backlog[item->subject] &= draft->first && draft->first[item->target];
    }
    for (size_t i = 0; i < batch->count; i++)
        backlog_count += backlog[i];
    json_add_integer(intent->body, "backlog_subjects", backlog_count);
    describe_targets(intent->body, draft,
                     sum_by_target(batch, draft->rows, fresh_here, &intent->arena));
}

static bool append_intent(struct intent *intent, struct session *session, enum origin origin,
                          struct fact parent_ids, struct error *err)
{
    struct entry entry = {.kind = "intent", .store = intent->config ? intent->config->name : NULL};

    sort_hashes(intent->tombstones);
    json_add_string(intent->body, "origin", origin_names[origin]);
    json_add_integer(intent->body, "subjects", (int64_t)intent->tombstones.count);
    json_add_string(intent->body, "attached", evidence_digest(intent->tombstones).text);
    if (parent_ids.value)
        json_add_string(intent->body, "parent_ids", parent_ids.name);
    const struct ledger_change change = {.tombstones = intent->tombstones,
                                         .facts = &parent_ids,
                                         .fact_count = parent_ids.value != NULL};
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

bool intent_open(struct intent *intent, struct session *session, const struct intent_draft *draft,
                 struct error *err)
{
    *intent = (struct intent){.config = draft->batch->config, .body = cJSON_CreateObject()};
    const bool *buried = subjects_with_rows(draft->batch, draft->rows, &intent->arena);
    intent->tombstones = hash_chosen(session, draft->batch, buried, &intent->arena);
    enum burial *burials = ARENA_NEW(&intent->arena, enum burial, intent->tombstones.count);

    if (!session->ledger->operations->burials(session->ledger, intent->tombstones,
                                              intent->config->name, burials, err))
        return false;
    describe_plan(intent, draft, buried, burials);
    json_add_integer(intent->body, "planned_after", draft->planned_after);
    return append_intent(intent, session, draft->origin, draft->parent_ids, err);
}

bool intent_load(struct intent *intent, struct session *session, const struct store_config *config,
                 const struct entry *entry, const cJSON *body, struct error *err)
{
    *intent = (struct intent){.config = config,
                              .seq = entry->seq,
                              .at = entry->at,
                              .own = text_equal(entry->run, session->id),
                              .body = cJSON_Duplicate(body, true)};
    return session->ledger->operations->attached(session->ledger, entry->seq, &intent->arena,
                                                 &intent->tombstones, err);
}

void intent_free(struct intent *intent)
{
    cJSON_Delete(intent->body);
    arena_free(&intent->arena);
    *intent = (struct intent){0};
}

/* An outcome in the making. */
struct closing {
    const struct intent *intent;
    const struct aftermath *aftermath;
    const struct target_sum *left;
    struct hashes survivors;
    struct hashes gone;
    int64_t rows;
    cJSON *body;
};

static void part_survivors(struct closing *closing, const struct session *session,
                           struct arena *arena)
{
    const struct hashes buried = closing->intent->tombstones;
    const struct aftermath *aftermath = closing->aftermath;
    struct hashes remaining = {0};

    if (aftermath->batch) {
        const bool *with_rows = subjects_with_rows(aftermath->batch, aftermath->left, arena);

        closing->left = sum_by_target(aftermath->batch, aftermath->left, with_rows, arena);
        remaining = hash_chosen(session, aftermath->batch, with_rows, arena);
        sort_hashes(remaining);
    }
    closing->survivors.items = ARENA_NEW(arena, struct hash, buried.count);
    closing->gone.items = ARENA_NEW(arena, struct hash, buried.count);
    for (size_t i = 0; i < buried.count; i++) {
        struct hashes *side = aftermath->undone || hashes_find(remaining, &buried.items[i])
                                  ? &closing->survivors
                                  : &closing->gone;

        side->items[side->count++] = buried.items[i];
    }
}

/* What went from a planned target. One that has left the catalog shares the fate of the batch. */
static struct target_sum went(const struct closing *closing, const cJSON *planned, size_t index)
{
    const struct target_sum all = {json_integer(planned, "rows"),
                                   json_integer(planned, "subjects")};

    if (index == closing->intent->config->target_count || closing->aftermath->undone)
        return closing->survivors.count ? (struct target_sum){0} : all;
    const int64_t *told = closing->aftermath->told;
    const bool exact = told && told[index] != ROWS_UNTOLD
                       && target_erases(&closing->intent->config->targets[index]);
    const int64_t others = closing->left[index].rows
                           + (closing->aftermath->taken ? closing->aftermath->taken[index] : 0);
    return (struct target_sum){exact ? told[index] : MAX(all.rows - others, 0),
                               MAX(all.subjects - closing->left[index].subjects, 0)};
}

static void count_targets(struct closing *closing, int64_t *erased)
{
    const struct store_config *config = closing->intent->config;
    cJSON *targets = cJSON_AddArrayToObject(closing->body, "targets");
    const cJSON *planned = NULL;

    if (!config) /* a burial without rows names no store */
        return;
    cJSON_ArrayForEach(planned, json_member(closing->intent->body, "targets"))
    {
        const bool retained =
            text_equal(json_string(planned, "action"), action_names[ACTION_RETAIN]);
        size_t index = 0;

        while (index < config->target_count
               && !text_equal(target_id(&config->targets[index]).text, json_string(planned, "id")))
            index++;
        const struct target_sum sum = went(closing, planned, index);
        if (!sum.rows || (retained && !closing->gone.count))
            continue;
        cJSON *item = cJSON_Duplicate(planned, true);
        cJSON_DeleteItemFromObject(item, "rows");
        cJSON_DeleteItemFromObject(item, "subjects");
        json_add_integer(item, "rows", sum.rows);
        json_add_integer(item, "subjects", sum.subjects);
        cJSON_AddItemToArray(targets, item);
        closing->rows += retained ? 0 : sum.rows;
        if (erased && !retained && index < config->target_count)
            erased[index] += sum.rows;
    }
}

static bool append_outcome(struct closing *closing, struct session *session, int64_t new_subjects,
                           struct error *err)
{
    const struct intent *intent = closing->intent;
    struct entry entry = {.kind = "outcome", .closes = intent->seq, .state = "verified"};
    const int64_t until = closing->aftermath->restorable_until;

    entry.store = intent->config ? intent->config->name : NULL;
    if (closing->survivors.count)
        entry.state = closing->rows || closing->gone.count ? "partial" : "undone";
    json_add_string(closing->body, "origin", json_string(intent->body, "origin"));
    json_add_integer(closing->body, "subjects", (int64_t)closing->gone.count);
    json_add_integer(closing->body, "new_subjects", new_subjects);
    json_add_integer(closing->body, "backlog_subjects",
                     MIN(json_integer(intent->body, "backlog_subjects"), new_subjects));
    json_add_integer(closing->body, "rows", closing->rows);
    json_add_string(closing->body, "restorable_until",
                    until && closing->rows ? clock_timestamp(until).text : NULL);
    json_add_string(closing->body, "attached", evidence_digest(closing->survivors).text);
    const struct fact no_ids = {intent_parent_ids(intent), NULL};
    const struct ledger_change change = {.survivors = closing->survivors,
                                         .facts = &no_ids,
                                         .fact_count = no_ids.name && closing->aftermath->undone};
    return evidence_append(session, &entry, closing->body, change, NULL, err);
}

bool intent_close(const struct intent *intent, struct session *session,
                  const struct aftermath *aftermath, int64_t *erased, struct error *err)
{
    struct closing closing = {intent, aftermath, .body = cJSON_CreateObject()};
    struct arena arena = {0};
    int64_t new_subjects = 0;

    part_survivors(&closing, session, &arena);
    count_targets(&closing, erased);
    enum burial *burials = ARENA_NEW(&arena, enum burial, closing.gone.count);
    bool ok =
        session->ledger->operations->burials(session->ledger, closing.gone, NULL, burials, err);
    for (size_t i = 0; i < closing.gone.count; i++)
        new_subjects += is_new(burials[i]);
    if (ok)
        ok = append_outcome(&closing, session, new_subjects, err);
    else
        cJSON_Delete(closing.body);
    arena_free(&arena);
    return ok;
}

bool intent_bury(struct session *session, struct hashes subjects, struct error *err)
{
    struct intent intent = {.body = cJSON_CreateObject(), .tombstones = subjects};

    cJSON_AddArrayToObject(intent.body, "targets");
    const bool buried = append_intent(&intent, session, ORIGIN_REQUEST, (struct fact){0}, err)
                        && intent_close(&intent, session, &(struct aftermath){0}, NULL, err);
    intent_free(&intent);
    return buried;
}
