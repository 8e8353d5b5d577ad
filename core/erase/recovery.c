#include "core/erase/recovery.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/erase/follow.h"
#include "core/erase/parent_ids.h"
#include "core/erase/witness.h"
#include "core/ports/store_calls.h"

/* A batch is sent within so long of its intent, give or take the second of freshness. */
enum { SENDING_SECONDS = 10, SLACK_SECONDS = 2 };

/* The keys behind an intent's tombstones. */
struct intent_keys {
    const struct session *session;
    struct hashes wanted;
    bool *found;
    struct subject *subjects;
    size_t count;
    size_t dangling; /* so many of the last subjects */
    bool walked;
    struct spelling_hints *hints;
    struct arena arena;
};

static bool consider(void *context, const struct subject *subject)
{
    struct intent_keys *search = context;
    const struct hash hash = session_hash(search->session, subject);
    const struct hash *match = hashes_find(search->wanted, &hash);

    if (match && !search->found[match - search->wanted.items]) {
        search->found[match - search->wanted.items] = true;
        *ARENA_PUSH(&search->arena, search->subjects, search->count) =
            (struct subject){subject->kind, key_copy(&search->arena, &subject->key)};
    }
    return match != NULL;
}

static bool search_store(struct intent_keys *search, struct store *store, struct error *err)
{
    for (size_t i = 0; i < store->config->target_count; i++)
        if (!store_search_keys(store, &store->config->targets[i],
                               (struct key_search){consider, search, search->hints, &search->arena},
                               err))
            return false;
    return true;
}

/* The subjects that are kept with the intent's ids, until a batch has verified them. */
static bool load_kept(struct intent_keys *search, struct session *session,
                      const struct intent *intent, struct kept_record *own, struct error *err)
{
    struct parent_ids kept = {0};
    const bool ok = !(json_integer(intent->body, "dangling_values") || intent->config->ancestors)
                    || parent_ids_load(session, intent->config, &search->arena, &kept, err);

    for (size_t i = 0; ok && i < kept.count; i++)
        if (text_equal(kept.records[i].name, intent_parent_ids(intent)))
            *own = kept.records[i];
    return ok;
}

/* One whose rows all counted for another has no tombstone, but from outside the batch would spare
 * the values that they share. */
static void add_companions(struct intent_keys *search, const struct kept_record *kept)
{
    for (size_t i = 0; i < kept->subject_count; i++) {
        const struct subject *subject = &kept->subjects[i].subject;

        if (subject->kind && !subject->kind->dangling && !consider(search, subject))
            *ARENA_PUSH(&search->arena, search->subjects, search->count) = *subject;
    }
}

/* Dangling values have no tombstones. */
static void add_dangling(struct intent_keys *search, const struct kept_record *kept)
{
    for (size_t i = 0; i < kept->subject_count; i++) {
        const struct subject *subject = &kept->subjects[i].subject;

        if (!subject->kind || !subject->kind->dangling)
            continue;
        *ARENA_PUSH(&search->arena, search->subjects, search->count) = *subject;
        search->dangling++;
    }
}

enum lease_kind lease_kind_of(enum origin origin)
{
    return origin == ORIGIN_REQUEST ? LEASE_OF_REQUESTS : LEASE_OF_JOB;
}

static bool is_under_own_lease(const struct recovery *recovery, const cJSON *body)
{
    const bool requested = text_equal(json_string(body, "origin"), origin_names[ORIGIN_REQUEST]);

    return requested == (recovery->lease == LEASE_OF_REQUESTS);
}

/* What speaks against crediting an intent with its rows. */
struct later_changes {
    const struct recovery *recovery;
    const struct intent *intent;
    bool *missed;   /* by tombstone: the subject still has rows, or another batch took them */
    int64_t *taken; /* by target: the rows that other batches took */
    int64_t taken_in_pieces;
    size_t dangling; /* the intent's values, and how many of them have lost their rows */
    size_t dangling_gone;
    bool overtaken;
    bool contested; /* by an open intent of the other lease */
    struct arena *arena;
};

/* An outcome does not tell its rows by subject, so a shared subject counts as an average one. */
static void add_taken(struct later_changes *changes, const cJSON *outcome, int64_t shared)
{
    const struct store_config *config = changes->intent->config;

    FOR_EACH_JSON (went, json_member(outcome, "targets"))
        for (size_t i = 0; i < config->target_count; i++)
            if (target_erases(&config->targets[i])
                && text_equal(target_id(&config->targets[i]).text, json_string(went, "id")))
                changes->taken[i] +=
                    json_integer(went, "rows") * shared / MAX(json_integer(outcome, "subjects"), 1);
}

static bool visit_later_outcome(void *context, const struct entry *entry, const cJSON *body,
                                struct error *err)
{
    struct later_changes *changes = context;
    const struct hashes own = changes->intent->tombstones;
    SCOPED(arena) arena = {0};
    struct hashes tombstoned = {0};
    struct hashes survivors = {0};
    int64_t shared = 0;

    if (!intent_is_in(changes->recovery->session, entry, body, changes->intent->config))
        return true;
    const bool read =
        session_attached(changes->recovery->session, entry->closes, &arena, &tombstoned, err)
        && session_attached(changes->recovery->session, entry->seq, &arena, &survivors, err);
    for (size_t i = 0; read && i < tombstoned.count; i++) {
        const struct hash *match = hashes_find(own, &tombstoned.items[i]);

        if (match && !hashes_find(survivors, match)) {
            changes->missed[match - own.items] = true;
            shared++;
        } else if (match && tombstoned.count == 1) {
            changes->taken_in_pieces += json_integer(body, "rows");
        }
    }
    changes->overtaken |= shared > 0;
    if (shared)
        add_taken(changes, body, shared);
    return read;
}

static bool visit_open_intent(void *context, const struct entry *entry, const cJSON *body,
                              struct error *err)
{
    struct later_changes *changes = context;
    struct hashes tombstoned = {0};

    if (changes->recovery->alone || is_under_own_lease(changes->recovery, body)
        || !intent_is_in(changes->recovery->session, entry, body, changes->intent->config))
        return true;
    if (!session_attached(changes->recovery->session, entry->seq, changes->arena, &tombstoned, err))
        return false;
    for (size_t i = 0; i < tombstoned.count; i++)
        changes->contested |=
            hashes_find(changes->intent->tombstones, &tombstoned.items[i]) != NULL;
    return true;
}

/* The store is read first, then the open intents, then the outcomes: a batch that took rows before
 * the first of these is found by one of the others. */
static bool gather_changes(struct later_changes *changes, const struct batch_result *after,
                           struct error *err)
{
    struct session *session = changes->recovery->session;
    const struct intent *intent = changes->intent;
    const int64_t planned_after = json_integer(intent->body, "planned_after");
    const struct entry_filter open = {.job = session->catalog->job, .open_intents = true};
    const struct entry_filter later = {.job = session->catalog->job,
                                       .kind = "outcome",
                                       .after_seq = planned_after ? planned_after : intent->seq};
    const bool *with_rows = subjects_with_rows(after->batch, after->left, changes->arena);

    for (size_t i = 0; i < after->batch->count; i++) {
        const struct hash hash = session_hash(session, &after->batch->subjects[i]);
        const struct hash *match = with_rows[i] ? hashes_find(intent->tombstones, &hash) : NULL;

        if (match)
            changes->missed[match - intent->tombstones.items] = true;
    }
    return evidence_each(session, open, visit_open_intent, changes, err)
           && evidence_each(session, later, visit_later_outcome, changes, err);
}

/* A value that is no longer kept was erased by a later batch. */
static void count_dangling(struct later_changes *changes, const struct batch_result *after,
                           const struct plan *plan, size_t kept)
{
    const size_t planned = (size_t)json_integer(changes->intent->body, "dangling_values");
    const bool *with_rows = subjects_with_rows(after->batch, after->left, changes->arena);

    changes->dangling = MAX(planned, kept);
    changes->overtaken |= kept < planned;
    for (size_t i = after->batch->count - kept; i < after->batch->count; i++)
        changes->dangling_gone += !with_rows[i] && !(plan->has_parent && plan->has_parent[i]);
}

static int64_t planned_rows(const struct intent *intent)
{
    int64_t rows = 0;

    FOR_EACH_JSON (planned, json_member(intent->body, "targets"))
        if (!text_equal(json_string(planned, "action"), action_names[ACTION_RETAIN]))
            rows += json_integer(planned, "rows");
    return rows;
}

/* The rows that are still there, or that later batches took. */
static int64_t other_rows(const struct later_changes *changes, const struct tally *left)
{
    const struct store_config *config = changes->intent->config;
    int64_t rows = tally_erased_rows(left, config) + changes->taken_in_pieces;

    for (size_t i = 0; i < config->target_count; i++)
        rows += changes->taken[i];
    return rows;
}

/* A transaction took all its rows or none, but the application may have added and removed some
 * since. So it is judged by most of its subjects and most of its rows, where those agree. A subject
 * who has no rows left always keeps its tombstone. */
static enum resolution judge(const struct later_changes *changes, const struct store *store,
                             const struct tally *left)
{
    const size_t subjects = changes->intent->tombstones.count + changes->dangling;
    const int64_t planned = planned_rows(changes->intent);
    const int64_t piece_of = json_integer(changes->intent->body, "piece_of");
    /* The planned rows that are missing, less those that are not. */
    const int64_t rows = planned - 2 * (other_rows(changes, left) - MAX(piece_of - planned, 0));
    size_t gone = changes->dangling_gone;

    if (piece_of)
        return rows > 0 || (!changes->overtaken && !tally_erased_rows(left, store->config))
                   ? RESOLUTION_COMMITTED
                   : RESOLUTION_UNDONE;
    for (size_t i = 0; i < changes->intent->tombstones.count; i++)
        gone += !changes->missed[i];
    if (store->atomic && (gone == subjects || (2 * gone > subjects && rows > 0)))
        return RESOLUTION_COMMITTED;
    if (!gone && store->atomic && (changes->overtaken || rows < 0))
        return RESOLUTION_UNDONE;
    return RESOLUTION_PARTLY;
}

bool recovery_allows_sending(const struct store *store, const struct intent *intent)
{
    return !store->in_flight_ms || clock_now() <= intent->at + SENDING_SECONDS;
}

/* A batch fails once its rows have changed, so one that has been overtaken cannot land. */
static bool must_wait(const struct later_changes *changes, const struct store *store,
                      enum resolution resolution)
{
    const int64_t landed_by =
        changes->intent->at + SENDING_SECONDS + SLACK_SECONDS + store->in_flight_ms / SECOND_MS;

    if (changes->contested && resolution != RESOLUTION_UNDONE)
        return true;
    return store->in_flight_ms && resolution != RESOLUTION_COMMITTED && !changes->overtaken
           && clock_now() < landed_by;
}

static bool close_from_count(const struct recovery *recovery, struct store *store,
                             const struct intent *intent, struct intent_keys *search,
                             enum resolution *resolution, struct error *err)
{
    struct arena *arena = &search->arena;
    struct batch batch;
    struct plan plan = {0};
    struct batch_findings found = {.batch = &batch, .arena = arena};
    struct later_changes changes = {.recovery = recovery,
                                    .intent = intent,
                                    .missed = ARENA_NEW(arena, bool, intent->tombstones.count),
                                    .taken = ARENA_NEW(arena, int64_t, store->config->target_count),
                                    .arena = arena};
    struct batch_result after = {&batch, &found.rows,
                                 .restorable_until = store_restorable_until(store)};

    batch_init(&batch, store->config, search->subjects, search->count,
               search->walked ? search->hints : recovery->hints);
    if (json_flag(intent->body, "freeze"))
        batch_narrow_to_freeze(&batch);
    if (batch.count == 1 && json_integer(intent->body, "piece_of"))
        batch.extent = EXTENT_SURVEY;
    bool ok = (!batch.count
               || follow_plan(&(struct following){.readers = recovery->readers}, store, &batch,
                              &found, &plan, err))
              && gather_changes(&changes, &after, err);
    if (ok)
        count_dangling(&changes, &after, &plan, search->dangling);
    enum resolution judged = judge(&changes, store, &found.rows);
    bool committed = false;
    if (ok && judged != RESOLUTION_COMMITTED && !changes.overtaken)
        ok = witness_ask(recovery->session, store, intent, &committed, err);
    judged = committed ? RESOLUTION_COMMITTED : judged;
    if (ok && !must_wait(&changes, store, judged)) {
        *resolution = judged;
        after.undone = judged == RESOLUTION_UNDONE;
        after.unfinished =
            batch.extent == EXTENT_SURVEY && tally_erased_rows(&found.rows, store->config);
        after.taken = judged == RESOLUTION_PARTLY ? changes.taken : NULL;
        if (judged == RESOLUTION_COMMITTED)
            found.rows.count = 0;
        ok = intent_close(intent, recovery->session, &after, intent->own ? recovery->erased : NULL,
                          err);
    }
    tally_free(&found.rows);
    batch_free(&batch);
    return ok;
}

bool recovery_resolve(const struct recovery *recovery, struct store *store,
                      const struct intent *intent, enum resolution *resolution, struct error *err)
{
    struct intent_keys search = {.session = recovery->session, .wanted = intent->tombstones};
    struct kept_record kept = {0};
    bool ended = false;
    bool ok = store_await_end(store, intent->seq, &ended, err);

    *resolution = RESOLUTION_OPEN;
    search.found = ARENA_NEW(&search.arena, bool, search.wanted.count);
    search.hints = ARENA_NEW(&search.arena, struct spelling_hints, store->config->target_count);
    for (size_t i = 0; i < recovery->known_count; i++)
        consider(&search, &recovery->known[i]);
    search.walked = search.count < search.wanted.count;
    ok = ok
         && (!ended
             || (load_kept(&search, recovery->session, intent, &kept, err)
                 && (!search.walked || search_store(&search, store, err))));
    for (size_t i = 0; i < kept.subject_count; i++)
        if (kept.subjects[i].subject.kind)
            consider(&search, &kept.subjects[i].subject);
    if (ok && ended && (search.count == search.wanted.count || store_lists_keys(store->config))) {
        if (store->config->ancestors)
            add_companions(&search, &kept);
        add_dangling(&search, &kept);
        ok = close_from_count(recovery, store, intent, &search, resolution, err);
    }
    arena_free(&search.arena);
    return ok;
}

struct intent_scan {
    const struct recovery *recovery;
    const struct store_config *config; /* NULL for those that name no store */
    struct store *store;
    bool closes;
    bool any_open;
};

static bool visit_intent(void *context, const struct entry *entry, const cJSON *body,
                         struct error *err)
{
    struct intent_scan *pass = context;
    const struct recovery *recovery = pass->recovery;
    struct store *store = pass->store;
    enum resolution resolution = RESOLUTION_OPEN;
    struct intent intent = {0};
    const bool certain = !store || json_flag(body, "confirmed");

    if (!intent_is_in(recovery->session, entry, body, pass->config)
        || !is_under_own_lease(recovery, body))
        return true;
    const bool ok =
        !pass->closes
        || (intent_load(&intent, recovery->session, store ? store->config : NULL, entry, body, err)
            && (certain
                    ? intent_close(&intent, recovery->session, &(struct batch_result){0}, NULL, err)
                    : recovery_resolve(recovery, store, &intent, &resolution, err)));
    pass->any_open |= resolution == RESOLUTION_OPEN && !(certain && pass->closes);
    intent_free(&intent);
    return ok;
}

static bool scan_intents(struct intent_scan pass, bool *any_open, struct error *err)
{
    struct session *session = pass.recovery->session;
    const struct entry_filter open = {.job = session->catalog->job, .open_intents = true};
    const bool ok = evidence_each(session, open, visit_intent, &pass, err);

    *any_open = pass.any_open;
    return ok;
}

bool recovery_needed(const struct recovery *recovery, const struct store_config *config,
                     bool *needed, struct error *err)
{
    return scan_intents((struct intent_scan){.recovery = recovery, .config = config}, needed, err);
}

bool recovery_close(const struct recovery *recovery, struct store *store, bool *any_open,
                    struct error *err)
{
    return scan_intents((struct intent_scan){recovery, store->config, store, .closes = true},
                        any_open, err);
}

bool recovery_close_storeless(const struct recovery *recovery, struct error *err)
{
    bool ignored = false;

    return scan_intents((struct intent_scan){recovery, NULL, NULL, .closes = true}, &ignored, err);
}
