#include "core/erase/erasure.h"

#include "core/absence.h"
#include "core/access.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/retry.h"
#include "core/base/stop.h"
#include "core/base/text.h"
#include "core/erase/intent.h"

#include <strings.h>

/* One try at the subjects of a range that have no fate yet. */
struct attempt {
    struct erasure *erasure;
    const struct subject *subjects;
    enum fate *fates;
    size_t first;
    size_t end;
    struct retry retry;
    bool doubted; /* an earlier try may yet take effect */

    struct arena arena;
    size_t *places; /* of the batch's subjects among the caller's */
    struct batch batch;
    struct plan plan;
    struct tally before;
    struct tally after;
};

static void clear(struct attempt *attempt)
{
    batch_free(&attempt->batch);
    tally_free(&attempt->before);
    tally_free(&attempt->after);
    arena_free(&attempt->arena);
}

static void gather(struct attempt *attempt)
{
    size_t count = 0;

    clear(attempt);
    struct subject *open =
        ARENA_NEW(&attempt->arena, struct subject, attempt->end - attempt->first);
    attempt->places = ARENA_NEW(&attempt->arena, size_t, attempt->end - attempt->first);
    for (size_t i = attempt->first; i < attempt->end; i++) {
        if (attempt->fates[i] == FATE_UNFINISHED) {
            open[count] = attempt->subjects[i];
            attempt->places[count++] = i;
        }
    }
    batch_init(&attempt->batch, attempt->erasure->store->config, open, count,
               attempt->erasure->habits);
}

static void note_obstacle(struct erasure *erasure, const struct obstacle *obstacle, size_t place)
{
    const char *store = erasure->store->config->name;
    struct buffer reason = {0};
    size_t i = 0;

    if (erasure->holds)
        tally_add(erasure->holds, obstacle->target, place, 1);
    buffer_printf(&reason, "store \"%s\": %s", store, obstacle->reason);
    while (i < erasure->obstacle_count && !text_equal(erasure->obstacles[i].reason, reason.bytes))
        i++;
    if (i == erasure->obstacle_count)
        *ARENA_PUSH(&erasure->arena, erasure->obstacles, erasure->obstacle_count) = (struct block){
            obstacle->kind == OBSTACLE_FOREIGN_KEY ? "foreign_key" : "reaches_others",
            arena_string(&erasure->arena, reason.bytes),
            arena_string(&erasure->arena, obstacle->release)};
    buffer_free(&reason);
}

/* Gives whether any subject has left the batch. */
static bool hold_obstructed(struct attempt *attempt)
{
    const bool holds = attempt->erasure->mode != ERASURE_COUNT;

    for (size_t i = 0; i < attempt->plan.obstacle_count; i++) {
        const struct obstacle *obstacle = &attempt->plan.obstacles[i];

        note_obstacle(attempt->erasure, obstacle, attempt->places[obstacle->subject]);
        if (holds)
            attempt->fates[attempt->places[obstacle->subject]] = FATE_HELD;
    }
    return holds && attempt->plan.obstacle_count;
}

static bool confirm_kind(struct attempt *attempt, const struct subject_kind *kind, bool *spared,
                         struct error *err)
{
    const struct batch *batch = &attempt->batch;
    struct key *keys = ARENA_NEW(&attempt->arena, struct key, batch->count);
    enum presence *presences = ARENA_NEW(&attempt->arena, enum presence, batch->count);
    size_t count = 0;

    for (size_t i = 0; i < batch->count; i++)
        if (batch->subjects[i].kind == kind)
            keys[count++] = batch->subjects[i].key;
    if (!oracle_confirm(session_oracle(attempt->erasure->session, kind), keys, count, presences,
                        err))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->subjects[i].kind == kind && *presences++ != PRESENCE_ABSENT) {
            attempt->fates[attempt->places[i]] = FATE_ALIVE;
            *spared = true;
        }
    }
    return true;
}

static bool confirm(struct attempt *attempt, bool *spared, struct error *err)
{
    const struct catalog *catalog = attempt->erasure->session->catalog;
    const enum confirmation confirmation = attempt->erasure->confirmation;

    for (size_t i = 0; confirmation != CONFIRM_NONE && i < catalog->kind_count; i++)
        if ((confirmation == CONFIRM_ALL || catalog->kinds[i].key_type == KEY_INTEGER)
            && !confirm_kind(attempt, &catalog->kinds[i], spared, err))
            return false;
    return true;
}

/* A subject that leaves the batch may be the obstacle of another, so each departure starts over.
 * The truth always has the last word. */
static bool prepare(struct attempt *attempt, struct error *err)
{
    struct store *store = attempt->erasure->store;

    for (bool changed = true; changed;) {
        gather(attempt);
        if (!attempt->batch.count)
            return true;
        if (!stop_check(err)
            || !store_plan(store, &attempt->batch, &attempt->arena, &attempt->plan, err))
            return false;
        changed = hold_obstructed(attempt);
        if (!changed
            && !(store_count(store, &attempt->batch, &attempt->plan, &attempt->before, err)
                 && confirm(attempt, &changed, err)))
            return false;
    }
    return true;
}

static void add_detail(const struct attempt *attempt, const struct tally_item *item, int64_t rows)
{
    if (attempt->erasure->detail)
        tally_add(attempt->erasure->detail, item->target, attempt->places[item->subject], rows);
}

/* Ends a batch in which nothing is erased. */
static void take_count(struct attempt *attempt, enum fate fate)
{
    for (size_t i = 0; i < attempt->before.count; i++) {
        const struct tally_item *item = &attempt->before.items[i];

        attempt->erasure->rows[item->target] += item->rows;
        add_detail(attempt, item, item->rows);
    }
    for (size_t i = 0; i < attempt->batch.count; i++)
        attempt->fates[attempt->places[i]] = fate;
}

static bool has_work(const struct attempt *attempt, const struct tally *tally)
{
    for (size_t i = 0; i < tally->count; i++)
        if (target_erases(&attempt->batch.config->targets[tally->items[i].target]))
            return true;
    return false;
}

/* Subjects that still have rows get the fate `remaining`. Their retained rows wait with them. */
static void take_outcome(struct attempt *attempt, enum fate remaining)
{
    const struct target *targets = attempt->batch.config->targets;
    const bool *remains = subjects_with_rows(&attempt->batch, &attempt->after, &attempt->arena);

    for (size_t i = 0; i < attempt->before.count; i++)
        if (target_erases(&targets[attempt->before.items[i].target]))
            add_detail(attempt, &attempt->before.items[i], attempt->before.items[i].rows);
    for (size_t i = 0; i < attempt->after.count; i++) {
        const struct tally_item *item = &attempt->after.items[i];

        if (target_erases(&targets[item->target])) {
            add_detail(attempt, item, -item->rows);
        } else if (!remains[item->subject] || remaining != FATE_UNFINISHED) {
            attempt->erasure->rows[item->target] += item->rows;
            add_detail(attempt, item, item->rows);
        }
    }
    for (size_t i = 0; i < attempt->batch.count; i++)
        attempt->fates[attempt->places[i]] = remains[i] ? remaining : FATE_GONE;
}

static int64_t rows_of(const struct tally *tally, size_t target)
{
    int64_t rows = 0;

    for (size_t i = 0; i < tally->count; i++)
        rows += tally->items[i].target == target ? tally->items[i].rows : 0;
    return rows;
}

static bool verify_retained(const struct attempt *attempt, struct error *err)
{
    const struct store_config *config = attempt->batch.config;

    for (size_t i = 0; i < config->target_count; i++) {
        if (target_erases(&config->targets[i])
            || rows_of(&attempt->after, i) >= rows_of(&attempt->before, i))
            continue;
        error_set(err, ERROR_PERMANENT, "retained rows of \"%s\" went during the erasure",
                  config->targets[i].label);
        return error_hint(err, "Look for a trigger or an \"after\" statement that removes them.");
    }
    return true;
}

/* After a failed call: finds out what it did, and whether to try again. The look waits out the
 * backoff, because a call whose reply was lost may still be at work. */
static bool look_up(struct attempt *attempt, enum erase_outcome outcome, bool *again,
                    struct error *err)
{
    struct error unreported;

    *again = retry_wait(&attempt->retry, err)
             || (err->kind == ERROR_TOO_LARGE && attempt->batch.count > 1);
    if (outcome == ERASE_NOT_DONE) {
        for (size_t i = 0; i < attempt->before.count; i++) {
            const struct tally_item *item = &attempt->before.items[i];

            tally_add(&attempt->after, item->target, item->subject, item->rows);
        }
        return true;
    }
    attempt->doubted = true;
    return store_count(attempt->erasure->store, &attempt->batch, &attempt->plan, &attempt->after,
                       &unreported)
           && (*again || outcome == ERASE_PARTLY || !has_work(attempt, &attempt->after));
}

enum verdict { VERDICT_FAILED, VERDICT_ENDED, VERDICT_AGAIN };

/* An intent whose result cannot be learnt stays open, for the next run to close. */
static enum verdict carry_out(struct attempt *attempt, const struct intent *intent,
                              struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    struct store *store = erasure->store;
    const struct store_config *config = store->config;
    struct erase_result result = {.rows =
                                      ARENA_NEW(&attempt->arena, int64_t, config->target_count)};
    struct aftermath aftermath = {.batch = &attempt->batch, .left = &attempt->after};
    bool again = false;

    for (size_t i = 0; i < config->target_count; i++)
        result.rows[i] = ROWS_UNTOLD;
    const bool done =
        store->operations->erase(store, &attempt->batch, &attempt->plan, &result, err);
    if (!done)
        store_error(config, err);
    if (done ? !store_count(store, &attempt->batch, &attempt->plan, &attempt->after, err)
             : !look_up(attempt, result.outcome, &again, err))
        return VERDICT_FAILED;

    aftermath.told = done && !attempt->doubted ? result.rows : NULL;
    aftermath.restorable_until = store_restorable_until(store);
    erasure->restorable_until = MAX(erasure->restorable_until, aftermath.restorable_until);
    if (!intent_close(intent, erasure->session, &aftermath, erasure->rows, err))
        return VERDICT_FAILED;
    take_outcome(attempt, done ? FATE_REMAINS : FATE_UNFINISHED);
    if (done || !has_work(attempt, &attempt->after))
        return verify_retained(attempt, err) ? VERDICT_ENDED : VERDICT_FAILED;
    return again ? VERDICT_AGAIN : VERDICT_FAILED;
}

static enum verdict try_batch(struct attempt *attempt, struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    const struct intent_draft draft = {erasure->origin, &attempt->batch, &attempt->before,
                                       erasure->first};
    enum verdict verdict = VERDICT_FAILED;
    struct intent intent;
    int64_t returned_rows = 0;

    if (!prepare(attempt, err))
        return err->kind == ERROR_TOO_LARGE && attempt->batch.count > 1 ? VERDICT_AGAIN
                                                                        : VERDICT_FAILED;
    if (erasure->mode != ERASURE_ERASE || !has_work(attempt, &attempt->before)) {
        take_count(attempt, erasure->mode == ERASURE_ERASE ? FATE_GONE : FATE_COUNTED);
        return VERDICT_ENDED;
    }
    if (!stop_check(err) || (erasure->gate && !erasure->gate(erasure->session, err)))
        return VERDICT_FAILED;
    log_detail("store \"%s\": erasing %zu subject%s", erasure->store->config->name,
               attempt->batch.count, text_plural((long long)attempt->batch.count));
    if (intent_open(&intent, erasure->session, &draft, &returned_rows, err))
        verdict = carry_out(attempt, &intent, err);
    if (verdict == VERDICT_ENDED)
        erasure->returned_rows += returned_rows;
    intent_free(&intent);
    return verdict;
}

bool erasure_apply(struct erasure *erasure, const struct subject *subjects, size_t count,
                   enum fate *fates, struct error *err)
{
    const struct settings *settings = &erasure->store->config->settings;
    struct attempt attempt = {.erasure = erasure, .subjects = subjects, .fates = fates};
    size_t size = store_batch_size(erasure->store);
    enum verdict verdict = VERDICT_ENDED;

    for (size_t i = 0; i < count; i++)
        fates[i] = FATE_UNFINISHED;
    while (verdict != VERDICT_FAILED && attempt.first < count) {
        if (verdict == VERDICT_ENDED) {
            attempt.retry = (struct retry){.left = settings_integer(settings, "retries")};
            if (erasure->batches++ && erasure->mode == ERASURE_ERASE
                && !stop_sleep(settings_ms(settings, "rest"), err))
                break;
        }
        attempt.end = MIN(attempt.first + size, count);
        verdict = try_batch(&attempt, err);
        if (verdict == VERDICT_ENDED)
            attempt.first = attempt.end;
        else if (verdict == VERDICT_AGAIN && err->kind == ERROR_TOO_LARGE)
            size = (attempt.end - attempt.first + 1) / 2;
    }
    clear(&attempt);
    return attempt.first == count;
}

bool erasure_settle(struct session *session, struct store *store)
{
    struct error err = {0};

    if (!store->operations->settle || store->operations->settle(store, &err))
        return true;
    notes_warn(&session->notes, "store \"%s\": %s%s%s", store->config->name, err.message,
               err.hint[0] ? ". " : "", err.hint);
    return false;
}

bool erasure_remains_error(const struct store_config *config, size_t subjects, struct error *err)
{
    error_set(err, ERROR_BUSY, "store \"%s\": %zu subject%s still had rows after the erasure",
              config->name, subjects, text_plural((long long)subjects));
    return error_hint(err, "Run again. If they stay, look for a trigger that keeps them, a writer "
                           "that adds them, or a service that is slow to confirm.");
}

enum rank erasure_rank(const struct store_config *config)
{
    if (!store_lists_keys(config))
        return RANK_UNLISTABLE;
    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];

        if (!target->table || !target_has_keys(target))
            continue;
        const char *table = json_string(target->kind->truth.json, "table");
        if (table && strcasecmp(table, target->table) == 0)
            return RANK_TRUTH;
    }
    return RANK_ORDINARY;
}
