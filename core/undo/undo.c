/* undo_perform(): whose copies there are, who may have them back, and the order of the databases.
 */
#include "core/undo/undo.h"

#include "base/log.h"
#include "base/text.h"
#include "core/erase/rank.h"
#include "core/evidence/intent.h"
#include "core/evidence/lease.h"
#include "core/request/request.h"
#include "core/request/waiting.h"
#include "core/undo/limits.h"
#include "core/undo/turn.h"

#include <stdlib.h>
#include <string.h>

const char *const undo_state_names[] = {"no_copy", "undone_before", "absent",    "undone",
                                        "failed",  "left_alone",    "requested", NULL};

struct undo_databases {
    struct undo *undo;
    struct set names; /* of store and instance, which numbers them */
    struct undo_database *items;
    size_t count;
};

static void undo_databases_free(struct undo_databases *databases)
{
    set_free(&databases->names);
}

void undo_free(struct undo *undo)
{
    free(undo->subjects);
    set_free(&undo->hashes);
    set_free(&undo->limits);
    readers_free(&undo->readers);
    job_state_free(&undo->job_state);
    checkers_free(&undo->checkers);
    arena_free(&undo->arena);
}

static size_t number_subject(struct undo *undo, struct hash hash)
{
    const size_t number = set_add(&undo->hashes, &hash, sizeof hash);

    if (number == undo->subject_count) {
        undo->subjects = memory_reserve(undo->subjects, &undo->subject_capacity, number + 1,
                                        sizeof *undo->subjects);
        undo->subjects[undo->subject_count++] = (struct undo_subject){.hash = hash};
    }
    return number;
}

static const char *database_name(const char *store, const char *instance, struct arena *arena)
{
    return arena_printf(arena, "%s\n%s", store, instance);
}

static struct undo_database *database_of(struct undo_databases *databases,
                                         const struct undo_batch *batch)
{
    struct arena *arena = &databases->undo->arena;
    SCOPED(arena) scratch = {0};
    const char *name = database_name(batch->store, batch->instance, &scratch);
    const size_t number = set_add(&databases->names, name, strlen(name));

    if (number == databases->count)
        *ARENA_PUSH(arena, databases->items, databases->count) =
            (struct undo_database){databases->undo, arena_string(arena, batch->store),
                                   .instance = arena_string(arena, batch->instance)};
    return &databases->items[number];
}

static bool add_copies(void *context, struct undo_copies page, struct error *err)
{
    struct undo_databases *databases = context;
    struct undo *undo = databases->undo;

    (void)err;
    for (const struct undo_copy *copy = page.items; copy < page.items + page.count; copy++) {
        const size_t number = number_subject(undo, copy->subject);
        struct undo_subject *subject = &undo->subjects[number];
        struct undo_database *database = database_of(databases, &copy->batch);

        if (!subject->names.kind
            && undo_log_open_key(undo->session, copy, &undo->arena, &subject->names)
            && !subject_from_text(undo->session->catalog, subject->names.kind, subject->names.key,
                                  &subject->subject))
            subject->subject.kind = NULL;
        if (!database->member_count
            || database->members[database->member_count - 1].number != number)
            ARENA_PUSH(&undo->arena, database->members, database->member_count)->number = number;
        struct undo_member *member = &database->members[database->member_count - 1];
        member->newest = copy->batch.seq;
        member->size += (int32_t)copy->size;
        if (!subject->has_copy || copy->batch.saved_at < subject->first_saved)
            subject->first_saved = copy->batch.saved_at;
        subject->has_copy = true;
    }
    return true;
}

static void warn_of_older_erasures(struct undo *undo, struct past_erasures erasures)
{
    SCOPED(bits) older = {0};

    for (const struct past_erasure *past = erasures.items; past < erasures.items + erasures.count;
         past++)
        if (!past->requested && !past->undone_at
            && past->at < undo->subjects[past->subject].first_saved)
            bits_add(&older, past->subject);
    if (older.count)
        diagnostics_warn(
            &undo->session->diagnostics,
            "%lld subject%s also lost data on an earlier night, of which there is no copy",
            (long long)older.count, text_plural((long long)older.count));
}

static bool list_copies(struct undo_databases *databases, const struct subject *subjects,
                        size_t count, struct error *err)
{
    struct undo *undo = databases->undo;
    const struct hashes hashes = {ARENA_NEW(&undo->arena, struct hash, count), count};
    struct past_erasures erasures;

    for (size_t i = 0; i < count; i++) {
        hashes.items[i] = session_hash(undo->session, &subjects[i]);
        const size_t number = number_subject(undo, hashes.items[i]);
        undo->subjects[number].subject = subjects[i];
    }
    if (!undo_log_each(undo->session, (struct copy_filter){.run = undo->run, .subjects = hashes},
                       add_copies, databases, err)
        || !session_erasures(undo->session, hashes, &undo->arena, &erasures, err))
        return false;
    for (size_t i = 0; i < erasures.count; i++)
        undo->subjects[erasures.items[i].subject].state =
            erasures.items[i].undone_at ? UNDO_EARLIER : UNDO_NO_COPY;
    warn_of_older_erasures(undo, erasures);
    return true;
}

static bool note_earlier_undo(void *context, const struct entry *entry, const cJSON *body,
                              struct error *err)
{
    struct undo *undo = context;

    (void)entry, (void)err;
    FOR_EACH_JSON (run, json_member(body, "runs"))
        undo->done_before |= text_equal(run->valuestring, undo->run);
    return true;
}

/* Its stores may be verified already, and would not be looked at again. */
static bool refuse_requested(struct undo *undo, struct error *err)
{
    struct requests requests;
    size_t number = 0;

    if (!session_requests(undo->session, UNFINISHED_REQUESTS, &undo->arena, &requests, err))
        return false;
    for (const struct request *request = requests.items; request < requests.items + requests.count;
         request++) {
        if (!request->key || waiting_was_filed_by_sweep(request))
            continue;
        const struct hash hash =
            undo_log_hash(undo->session, (struct subject_names){request->kind, request->key});
        if (set_find(&undo->hashes, &hash, sizeof hash, &number) && undo->subjects[number].has_copy)
            undo->subjects[number].state = UNDO_REQUESTED;
    }
    return true;
}

/* No night erases a kind that the catalog has lost, but only of dangling values is that a choice:
 * another may just have been renamed. One whose key cannot be read is refused later. */
static bool needs_no_truth(const struct undo *undo, const struct undo_subject *subject)
{
    if (subject->subject.kind)
        return undo_is_spared(undo, &subject->subject);
    return !subject->names.kind || text_starts(subject->names.kind, DANGLING_KIND_PREFIX);
}

static bool ask_truth(struct undo *undo, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct subject *asked = ARENA_NEW(&arena, struct subject, undo->subject_count);
    enum presence *presences = ARENA_NEW(&arena, enum presence, undo->subject_count);

    for (size_t i = 0; i < undo->subject_count; i++) {
        undo->subjects[i].may_return = needs_no_truth(undo, &undo->subjects[i]);
        if (undo->subjects[i].has_copy && !undo->subjects[i].may_return)
            asked[i] = undo->subjects[i].subject;
    }
    if (!undo_confirm(undo, asked, undo->subject_count, presences, err))
        return false;
    for (size_t i = 0; i < undo->subject_count; i++)
        undo->subjects[i].may_return |= presences[i] == PRESENCE_ALIVE;
    return true;
}

/* Gives whether anyone is left to have a turn there. */
static bool screen(struct undo_database *database, const struct store_config *config)
{
    bool any = false;

    for (size_t i = 0; i < database->member_count; i++) {
        struct undo_member *member = &database->members[i];
        const struct undo_subject *subject = &database->undo->subjects[member->number];
        const struct subject_kind *kind = subject->subject.kind;
        const bool judged_here =
            config && kind && (kind->dangling || catalog_holds_truth(config, kind));

        if (subject->state == UNDO_REQUESTED)
            member->state = UNDO_REQUESTED;
        else if (!subject->may_return && !judged_here)
            member->state = UNDO_ABSENT;
        any |= member->state == UNDO_NO_COPY;
    }
    return any;
}

static void count_refusal(struct undo *undo, const char *store, const char *cause, bool in_conflict)
{
    size_t i = 0;

    while (i < undo->refusal_count
           && !(text_equal(undo->refusals[i].store, store)
                && text_equal(undo->refusals[i].cause, cause)))
        i++;
    if (i == undo->refusal_count)
        *ARENA_PUSH(&undo->arena, undo->refusals, undo->refusal_count) =
            (struct undo_refusal){store, cause, .in_conflict = in_conflict};
    undo->refusals[i].subjects++;
}

/* Those who have had no turn get that state and cause. */
static void conclude(struct undo_database *database, enum undo_state state, const char *cause)
{
    struct undo *undo = database->undo;

    for (const struct undo_member *member = database->members;
         member < database->members + database->member_count; member++) {
        struct undo_subject *subject = &undo->subjects[member->number];
        const bool waited = member->state == UNDO_NO_COPY;
        const enum undo_state own = waited ? state : member->state;

        if (own == UNDO_LEFT_ALONE)
            count_refusal(undo, database->name, waited ? cause : member->cause,
                          member->in_conflict);
        /* That one found its copy gone with a batch that had erased nothing. */
        if (own != UNDO_EARLIER)
            subject->state = MAX(subject->state, own);
    }
    database->member_count = 0;
}

static void take_turns(struct undo_databases *databases, const struct store_config *config)
{
    struct undo *undo = databases->undo;
    struct instances instances = {0};
    struct error err = {0};
    bool any = false;
    size_t number = 0;

    for (size_t i = 0; i < databases->count; i++)
        any |= text_equal(databases->items[i].name, config->name)
               && screen(&databases->items[i], config);
    const bool listed = !any || instances_list(config, &undo->arena, &instances, &err);
    if (!listed)
        diagnostics_fail(&undo->session->diagnostics, config->name, &err);
    for (size_t i = 0; !listed && i < databases->count; i++)
        if (text_equal(databases->items[i].name, config->name))
            conclude(&databases->items[i], UNDO_FAILED, NULL);
    FOR_EACH_INSTANCE (instance, instances) {
        const char *name = database_name(
            config->name, intent_instance(undo->session, instance).text, &undo->arena);

        if (!set_find(&databases->names, name, strlen(name), &number))
            continue;
        if (screen(&databases->items[number], instance)
            && !undo_take_turn(&databases->items[number], instance, &err))
            diagnostics_fail(&undo->session->diagnostics, config->name, &err);
        conclude(&databases->items[number], UNDO_FAILED, NULL);
    }
}

/* The reverse of a night's order: a truth's database first, which may bring the account back. */
static void put_back(struct undo_databases *databases)
{
    struct undo *undo = databases->undo;
    const struct catalog *catalog = undo->session->catalog;
    const size_t *order = rank_children_first(catalog, &undo->arena);

    for (enum rank rank = RANKS; rank--;)
        for (size_t i = catalog->store_count; i--;) {
            const struct store_config *config = &catalog->stores[order[i]];

            if (config->driver->saves_rows && store_rank(config, NULL) == rank)
                take_turns(databases, config);
        }
    for (size_t i = 0; i < databases->count; i++) {
        screen(&databases->items[i], NULL);
        conclude(&databases->items[i], UNDO_LEFT_ALONE, "the catalog no longer has that database");
    }
    for (size_t i = 0; i < catalog->store_count; i++)
        undo_limits_of_store(&catalog->stores[i], &undo->limits);
    log_progress_end();
}

static bool perform(struct undo *undo, const struct subject *subjects, size_t count,
                    struct error *err)
{
    struct session *session = undo->session;
    const struct entry_filter earlier = {.job = session->catalog->job, .kind = "undo"};
    SCOPED(undo_databases) databases = {.undo = undo};

    if (!list_copies(&databases, subjects, count, err)
        || (undo->run && !evidence_each(session, earlier, note_earlier_undo, undo, err))
        || !job_state_load(&undo->job_state, session, "", err)
        || !holds_refresh(session, &undo->readers.held, err) || !refuse_requested(undo, err)
        || !ask_truth(undo, err))
        return false;
    put_back(&databases);
    return undo->dry || undo_log_tidy(session, err);
}

/* With both leases, no sweep or request is at work on the same rows. */
bool undo_perform(struct undo *undo, const struct subject *subjects, size_t count,
                  struct error *err)
{
    struct session *session = undo->session;
    bool of_job = false;
    bool of_requests = false;

    undo->hashes.width = sizeof(struct hash);
    undo->checkers.catalog = session->catalog;
    undo->readers =
        (struct store_readers){session->catalog, session, .job_state = &undo->job_state};
    if (undo->dry)
        return perform(undo, subjects, count, err);
    bool ok = lease_take(session, session->catalog->job, 0, &of_job, err)
              && (!of_job || request_take_lease(session, REQUEST_WAIT_MS, &of_requests, err));
    undo->busy = !of_requests;
    ok = ok && (undo->busy || perform(undo, subjects, count, err));
    if (of_requests)
        lease_drop(session);
    if (of_job)
        lease_drop(session);
    return ok;
}
