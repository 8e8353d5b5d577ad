#include "core/evidence/lease.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/thread.h"
#include "core/ports/connections.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    RENEWALS_PER_TERM = 3,
    RETRY_MS = 15,
    LONGEST_RETRY_MS = 400,
    LONGEST_WATCH_MS = 30 * SECOND_MS,
    NANOSECONDS_PER_MS = 1000000
};

struct lease {
    struct lease_terms terms; /* first, since the session points at it */
    struct session *session;
    struct lease_terms *outer;
    pthread_t renewer;
    pthread_mutex_t mutex;
    pthread_cond_t dropped_signal;
    bool dropped;
};

static int64_t term_ms(const struct session *session)
{
    return settings_ms(&session->catalog->ledger, "lease");
}

/* Sleeps until the next renewal; false once the lease has been dropped. */
static bool await_renewal(struct lease *lease)
{
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    const int64_t ms =
        until.tv_nsec / NANOSECONDS_PER_MS + term_ms(lease->session) / RENEWALS_PER_TERM;
    until.tv_sec += ms / SECOND_MS;
    until.tv_nsec = ms % SECOND_MS * NANOSECONDS_PER_MS;
    pthread_mutex_lock(&lease->mutex);
    for (int late = 0; !lease->dropped && !late;)
        late = pthread_cond_timedwait(&lease->dropped_signal, &lease->mutex, &until);
    const bool held = !lease->dropped;
    pthread_mutex_unlock(&lease->mutex);
    return held;
}

static void *renew(void *argument)
{
    struct lease *lease = argument;
    enum write_result result = WRITE_DONE;

    while (result != WRITE_LEASE_LOST && await_renewal(lease)) {
        struct error err = {0};

        if (!session_renew(lease->session, lease->terms, &result, &err))
            log_detail("could not renew the lease: %s", err.message);
    }
    return NULL;
}

/* For how many seconds a lease has been seen unchanged, by this run or an earlier one. */
static bool read_unrenewed(struct session *session, const char *name,
                           const struct lease_terms *found, struct arena *arena, int64_t *seconds,
                           struct error *err)
{
    const char *state = arena_printf(arena, "%s %" PRId64 " ", found->holder, found->expires);
    struct fact sighting = {arena_printf(arena, "lease-seen\n%s", name), NULL};

    if (!session_fact(session, sighting.name, &sighting.value, err))
        return false;
    *seconds = sighting.value && text_starts(sighting.value, state)
                   ? clock_now() - strtoll(sighting.value + strlen(state), NULL, 10)
                   : -1;
    sighting.value = arena_printf(arena, "%s%" PRId64, state, clock_now());
    return *seconds >= 0 || session_set_fact(session, sighting, err);
}

static bool try_to_take(const struct lease *lease, bool *won, bool *suspect, struct error *err)
{
    struct session *session = lease->session;
    const int64_t term = term_ms(session) / SECOND_MS + 1;
    SCOPED(arena) arena = {0};
    struct lease_terms found = {0};
    int64_t unrenewed = 0;
    bool ok = session_acquire(session, lease->terms, NULL, &arena, &found, won, err);

    *suspect = ok && !*won && found.expires > clock_now() + 2 * term;
    if (*suspect)
        ok = read_unrenewed(session, lease->terms.name, &found, &arena, &unrenewed, err)
             && (unrenewed < term
                 || session_acquire(session, lease->terms, &found, &arena, &(struct lease_terms){0},
                                    won, err));
    return ok;
}

bool lease_take(struct session *session, const char *name, int64_t wait_ms, bool *won,
                struct error *err)
{
    const int64_t start = clock_elapsed_ms();
    /* A short term is watched to its end. A long one is left to the next run. */
    const int64_t watch_ms =
        term_ms(session) <= LONGEST_WATCH_MS ? term_ms(session) + 3 * SECOND_MS : 0;
    struct lease *lease = ARENA_NEW(&session->arena, struct lease, 1);
    unsigned long long chance = 0;

    /* Two runs that start in one second may have the same id. */
    hash_random(&chance, sizeof chance);
    *lease = (struct lease){
        .terms = {name, arena_printf(&session->arena, "%s/%llx", session->id, chance), 0},
        .session = session,
        .outer = session->lease};
    for (;;) {
        bool suspect = false;

        if (!try_to_take(lease, won, &suspect, err))
            return false;
        if (*won)
            break;
        const int64_t waited = clock_elapsed_ms() - start;
        if (waited >= MAX(wait_ms, suspect ? watch_ms : 0))
            return true;
        /* Each further look may cost a new connection, so they grow rarer. */
        connections_hang_up(session->catalog->drivers);
        if (!stop_sleep(MIN(RETRY_MS + waited / 4, LONGEST_RETRY_MS), err))
            return false;
    }
    pthread_mutex_init(&lease->mutex, NULL);
    pthread_cond_init(&lease->dropped_signal, NULL);
    lease->renewer = thread_start(renew, lease);
    session->lease = &lease->terms;
    return true;
}

void lease_drop(struct session *session)
{
    struct lease *lease = (struct lease *)session->lease;
    struct error err = {0};

    pthread_mutex_lock(&lease->mutex);
    lease->dropped = true;
    pthread_cond_signal(&lease->dropped_signal);
    pthread_mutex_unlock(&lease->mutex);
    pthread_join(lease->renewer, NULL);
    pthread_cond_destroy(&lease->dropped_signal);
    pthread_mutex_destroy(&lease->mutex);
    if (!session_release(session, lease->terms, &err))
        log_detail("could not release the lease: %s", err.message);
    session->lease = lease->outer;
}

const char *lease_name(const char *job, enum origin origin, struct arena *arena)
{
    return origin == ORIGIN_REQUEST ? arena_printf(arena, "%s\nrequests", job) : job;
}

bool lease_is_still_held(const struct session *session, const struct entry *intent,
                         const cJSON *body, bool *held, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *holder = NULL;
    const bool read = session_lease_holder(
        session, lease_name(intent->job, evidence_origin(body), &arena), &arena, &holder, err);

    *held = read && holder && text_starts(holder, intent->run);
    return read;
}
