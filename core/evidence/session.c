#include "core/evidence/session.h"

#include "base/clock.h"
#include "base/text.h"

#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static const char fingerprint_fact[] = "secret";

static const char *make_id(struct session *session)
{
    const time_t started = session->started;
    struct time_text stamp;
    struct tm parts;
    uint16_t chance = 0;

    hash_random(&chance, sizeof chance);
    strftime(stamp.text, sizeof stamp.text, "%Y%m%dT%H%M%SZ", gmtime_r(&started, &parts));
    return arena_printf(&session->arena, "%s-%04x", stamp.text, (unsigned)chance);
}

static const char *name_actor(struct arena *arena)
{
    const struct passwd *user = getpwuid(geteuid());
    struct utsname host = {0};

    uname(&host);
    return user ? arena_printf(arena, "%s@%s", user->pw_name, host.nodename)
                : arena_printf(arena, "%u@%s", (unsigned)geteuid(), host.nodename);
}

/* A secret is made only for a ledger that has never had one. */
static bool find_secret(struct session *session, bool known, const char **secret, struct error *err)
{
    struct ledger *ledger = session->ledger;

    session->needs_secret = !ledger->operations->own_secret;
    if (!*secret && !session->needs_secret
        && !ledger->operations->own_secret(ledger, !known && !session->read_only, &session->arena,
                                           secret, err))
        return false;
    if (*secret || (!known && session->read_only))
        return true;
    error_set(err, ERROR_USAGE, "the ledger's secret is missing");
    return error_hint(err, "Restore the file that ends in \".secret\" beside the ledger, or set "
                           "\"ledger.secret\". Without it no tombstone can be matched.");
}

static bool unlock_ledger(struct session *session, const char *secret, struct error *err)
{
    const char *known = NULL;

    if (!session_fact(session, fingerprint_fact, &known, err)
        || !find_secret(session, known != NULL, &secret, err))
        return false;
    if (secret)
        error_conceal(secret);
    else
        secret = session->id; /* an empty ledger, only read: any secret matches nothing */
    session->hasher = hasher_new(secret, strlen(secret));

    const struct hash hash = hasher_hash(session->hasher, "", "", 0);
    const struct hash_text fingerprint = hash_to_text(&hash);
    const struct fact fact = {fingerprint_fact, fingerprint.text};
    if (!known)
        return session->read_only || session_set_fact(session, fact, err);
    if (text_equal(known, fingerprint.text))
        return true;
    error_set(err, ERROR_USAGE, "the ledger was written with another secret");
    return error_hint(err, "Restore that secret: under a new one no tombstone would match.");
}

bool session_open(struct session *session, const struct catalog *catalog, enum access access,
                  struct error *err)
{
    const char *secret = NULL;

    *session = (struct session){
        .catalog = catalog, .read_only = access == ACCESS_READ, .started = clock_now()};
    diagnostics_init(&session->diagnostics);
    session->id = make_id(session);
    session->actor = name_actor(&session->arena);
    return settings_secret(&catalog->ledger, "secret", &session->arena, &secret, err)
           && catalog->ledger_driver->open_ledger(&catalog->ledger, access, &session->ledger, err)
           && unlock_ledger(session, secret, err);
}

void session_close(struct session *session)
{
    if (session->ledger)
        session->ledger->operations->close(session->ledger);
    if (session->hasher)
        hasher_free(session->hasher);
    diagnostics_free(&session->diagnostics);
    arena_free(&session->arena);
}

struct hash session_hash(const struct session *session, const struct subject *subject)
{
    struct key_text key;

    key_to_text(&subject->key, &key);
    return hasher_hash(session->hasher, subject->kind->name, key.text, strlen(key.text));
}

static struct lease_terms renewed(const struct session *session, struct lease_terms lease)
{
    lease.expires = clock_now() + 1 + settings_ms(&session->catalog->ledger, "lease") / SECOND_MS;
    return lease;
}

bool session_try_write(const struct session *session, struct ledger_change change, bool *conflict,
                       struct error *err)
{
    const struct lease_terms terms =
        session->lease ? renewed(session, *session->lease) : (struct lease_terms){0};
    enum write_result result = WRITE_LEASE_LOST;

    change.lease = session->lease ? &terms : NULL;
    if (!session->ledger->operations->write(session->ledger, &change, &result, err))
        return false;
    *conflict = result == WRITE_CONFLICT;
    if (result != WRITE_LEASE_LOST)
        return true;
    error_set(err, ERROR_STOPPED, "stopped: another run has taken over the lease");
    return error_hint(err, "That run finishes the work. If this one stalled, raise \"lease\".");
}

bool session_write(const struct session *session, struct ledger_change change, struct error *err)
{
    return session_try_write(session, change, &(bool){false}, err);
}

bool session_set_fact(const struct session *session, struct fact fact, struct error *err)
{
    return session_write(session, (struct ledger_change){.facts = &fact, .fact_count = 1}, err);
}

bool session_claim(struct session *session, const char *day, const char **state, struct error *err)
{
    return session->ledger->operations->claim_state(session->ledger, session->catalog->job, day,
                                                    &session->arena, state, err);
}

bool session_fact(struct session *session, const char *name, const char **value, struct error *err)
{
    return session->ledger->operations->fact(session->ledger, name, &session->arena, value, err);
}

bool session_facts(const struct session *session, const char *prefix, struct arena *arena,
                   struct facts *facts, struct error *err)
{
    return session->ledger->operations->facts(session->ledger, prefix, arena, facts, err);
}

bool session_entries(const struct session *session, struct entry_filter filter, struct arena *arena,
                     struct entries *entries, struct error *err)
{
    return session->ledger->operations->entries(session->ledger, &filter, arena, entries, err);
}

bool session_attached(const struct session *session, int64_t seq, struct arena *arena,
                      struct hashes *hashes, struct error *err)
{
    return session->ledger->operations->attached(session->ledger, seq, arena, hashes, err);
}

bool session_tombstones(const struct session *session, struct hashes subjects, const char *store,
                        enum tombstone_state *states, struct error *err)
{
    return session->ledger->operations->tombstone_states(session->ledger, subjects, store, states,
                                                         err);
}

bool session_set_times(const struct session *session, const char *name, struct hashes subjects,
                       int64_t *since, struct error *err)
{
    return session->ledger->operations->set_times(session->ledger, name, subjects, since, err);
}

bool session_set_size(const struct session *session, const char *name, int64_t *count,
                      struct error *err)
{
    return session->ledger->operations->set_size(session->ledger, name, count, err);
}

bool session_requests(const struct session *session, struct request_filter filter,
                      struct arena *arena, struct requests *requests, struct error *err)
{
    filter.job = session->catalog->job;
    return session->ledger->operations->requests(session->ledger, &filter, arena, requests, err);
}

bool session_note_cancelled(const struct session *session, const struct request *request,
                            struct error *err)
{
    return !session->ledger->operations->note_cancelled
           || session->ledger->operations->note_cancelled(session->ledger, request, err);
}

bool session_were_cancelled(const struct session *session, struct requests requests,
                            bool *cancelled, struct error *err)
{
    return !session->ledger->operations->were_cancelled
           || session->ledger->operations->were_cancelled(session->ledger, requests, cancelled,
                                                          err);
}

bool session_acquire(const struct session *session, struct lease_terms lease,
                     const struct lease_terms *abandoned, struct arena *arena,
                     struct lease_terms *found, bool *won, struct error *err)
{
    lease = renewed(session, lease);
    return session->ledger->operations->acquire(session->ledger, &lease, abandoned, arena, found,
                                                won, err);
}

bool session_renew(const struct session *session, struct lease_terms lease,
                   enum write_result *result, struct error *err)
{
    lease = renewed(session, lease);
    return session->ledger->operations->write(
        session->ledger, &(struct ledger_change){.lease = &lease}, result, err);
}

bool session_release(const struct session *session, struct lease_terms lease, struct error *err)
{
    return session->ledger->operations->release(session->ledger, &lease, err);
}
