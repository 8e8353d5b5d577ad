#include "core/run/grace.h"

#include "core/absence/absence.h"
#include "core/run/subject_sets.h"

static struct subject_set absences(struct run *run, const struct kind_run *kind,
                                   struct arena *arena)
{
    return (struct subject_set){
        run->session, kind,
        arena_printf(arena, "absent:%s:%s", run->session->catalog->job, kind->kind->name)};
}

static bool forget(struct run *run, const struct kind_run *kind, const struct bits *chosen,
                   struct error *err)
{
    SCOPED(arena) arena = {0};
    const struct subject_set set = absences(run, kind, &arena);
    SCOPED(bits) found = {0};

    return subject_set_find(set, chosen, INT64_MAX, &found, err)
           && subject_set_remove(set, &found, err);
}

static bool keeps_time(const struct run *run)
{
    return run->options.origin == ORIGIN_SWEEP && !run->options.dry;
}

/* Also without `grace`: times from when it was set must not outlive the absence. */
bool grace_forget_living(struct run *run, const struct kind_run *kind,
                         const unsigned char *presences, struct error *err)
{
    SCOPED(bits) living = {0};

    for (size_t i = 0; keeps_time(run) && i < kind->keys.count; i++)
        if (presences[i] == PRESENCE_ALIVE || presences[i] == PRESENCE_UNDECIDED)
            bits_add(&living, i);
    return forget(run, kind, &living, err);
}

bool grace_concerns_only(struct run *run, const struct kind_run *kind, const struct bits *keys,
                         bool *only, struct error *err)
{
    SCOPED(arena) arena = {0};
    const struct subject_set set = absences(run, kind, &arena);
    SCOPED(bits) found = {0};
    int64_t size = 0;
    const bool ok = !keeps_time(run)
                    || (session_set_size(run->session, set.name, &size, err)
                        && (!size || subject_set_find(set, keys, INT64_MAX, &found, err)));

    *only = found.count == size;
    return ok;
}

/* The absences that were first seen under a slow clock, each with the time that it had to pass. */
static struct subject_set early_absences(struct subject_set absent)
{
    return (struct subject_set){absent.session, absent.kind,
                                arena_printf(&absent.session->arena, "early-%s", absent.name)};
}

/* Adds those keys to `restarted`, and forgets their times. */
static bool restart_early_waits(struct run *run, struct subject_set absent,
                                const struct bits *orphans, struct bits *restarted,
                                struct error *err)
{
    const struct subject_set early = early_absences(absent);

    return subject_set_find(early, orphans, run->session->started, restarted, err)
           && (!keeps_time(run)
               || (subject_set_remove(absent, restarted, err)
                   && subject_set_remove(early, restarted, err)));
}

static bool start_waits(struct subject_set absent, const struct bits *waiting, struct error *err)
{
    const struct set_change tidying = {.name = early_absences(absent).name, .within = absent.name};
    SCOPED(bits) begun = {0};
    SCOPED(bits) fresh = {0};
    int64_t ahead = 0;
    bool ok = session_write(absent.session, (struct ledger_change){.set = &tidying}, err)
              && (!waiting->count || evidence_ahead_of_clock(absent.session, &ahead, err))
              && (!ahead || subject_set_find(absent, waiting, INT64_MAX, &begun, err));

    for (size_t i = 0; ahead && i < absent.kind->keys.count; i++)
        if (bits_has(waiting, i) && !bits_has(&begun, i))
            bits_add(&fresh, i);
    ok = ok && subject_set_add_at(early_absences(absent), &fresh, ahead, err)
         && subject_set_add(absent, waiting, err);
    return ok;
}

bool grace_spare(struct run *run, struct kind_run *kind, struct error *err)
{
    if (!kind->kind->grace_ms)
        return true;
    const struct subject_set set = absences(run, kind, &run->session->arena);
    const int64_t seconds = (kind->kind->grace_ms + SECOND_MS - 1) / SECOND_MS;
    SCOPED(bits) orphans = orphans_of(kind);
    SCOPED(bits) ripe = {0};
    SCOPED(bits) waiting = {0};
    SCOPED(bits) restarted = {0};
    bool ok = restart_early_waits(run, set, &orphans, &restarted, err)
              && subject_set_find(set, &orphans, run->session->started - seconds, &ripe, err);

    for (size_t i = 0; ok && i < kind->keys.count; i++) {
        if (bits_has(&orphans, i) && (!bits_has(&ripe, i) || bits_has(&restarted, i))) {
            run_spare(run, kind, i, FATE_IN_GRACE);
            bits_add(&waiting, i);
        }
    }
    ok = ok && (!keeps_time(run) || start_waits(set, &waiting, err));
    return ok;
}

static bool walked_everywhere(const struct run *run, const struct kind_run *kind)
{
    FOR_EACH_STORE_RUN (store, run)
        if (!store->finished
            && (kind->kind->dangling ? kind->kind->dangling->store->number == store->config->number
                                     : store_has_kind(store->config, kind->kind)))
            return false;
    return kind->wanted && !kind->failed;
}

/* A key without rows is asked about no more, so it could live and go again unseen. */
static bool forget_vanished(struct run *run, const struct kind_run *kind, struct error *err)
{
    struct session *session = run->session;
    const struct subject_set set = absences(run, kind, &session->arena);
    const struct subject_set seen = {
        session, kind, arena_printf(&session->arena, BRIEF_SET "%s:%s", set.name, session->id)};
    const struct set_change narrowing = {.name = set.name, .within = seen.name};
    SCOPED(bits) found = {0};
    int64_t vanished = 0;
    bool ok = session_set_size(session, set.name, &vanished, err)
              && (!vanished || subject_set_find(set, &kind->erasable, INT64_MAX, &found, err));

    for (size_t i = 0; i < kind->keys.count; i++)
        vanished -= bits_has(&found, i);
    if (ok && vanished)
        ok = subject_set_add(seen, &found, err)
             && session_write(session, (struct ledger_change){.set = &narrowing}, err);
    return ok;
}

bool grace_forget_ended(struct run *run, const struct kind_run *kind, bool all_erased,
                        struct error *err)
{
    struct bits ended = {0};

    for (size_t i = 0; keeps_time(run) && i < kind->keys.count; i++)
        if (bits_has(&kind->revived, i) || (all_erased && run_is_orphan(kind, i)))
            bits_add(&ended, i);
    const bool forgotten = forget(run, kind, &ended, err);
    bits_free(&ended);
    return forgotten
           && (!keeps_time(run) || !walked_everywhere(run, kind)
               || forget_vanished(run, kind, err));
}
