#include "core/evidence/session.h"

#include "base/cipher.h"
#include "base/clock.h"
#include "base/text.h"

#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static const char fingerprint_fact[] = "secret";
static const char announcement_fact[] = "announced";
static const char lost_fact[] = "lost";
static const char plain_keys_fact[] = "plain-keys";

const char session_lost_reason[] =
    "the ledger was lost, since its secret is older than it; its legal holds, pause, cooling-off "
    "periods and tombstones went with it";
const char session_lost_release[] =
    "Restore the ledger from a backup. Without one, place the holds and file the requests again, "
    "then approve the run that \"orphan-sweep run\" reports as blocked.";
const struct fact session_loss_accepted = {lost_fact, NULL};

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

/* A secret is made only for a ledger that has never had one, and is announced there first. So one
 * that the ledger knows nothing of has outlived its own ledger. */
static bool read_own_secret(struct session *session, bool known, const char **secret,
                            struct error *err)
{
    struct ledger *ledger = session->ledger;
    const char *noted = NULL;

    if (!ledger->operations->own_secret(ledger, false, &session->arena, secret, err))
        return false;
    if (!*secret)
        return known || session->read_only
               || (session_set_fact(session, (struct fact){announcement_fact, ""}, err)
                   && ledger->operations->own_secret(ledger, true, &session->arena, secret, err));
    if (known)
        return true;
    if (!session_fact(session, announcement_fact, &noted, err))
        return false;
    session->lost = !noted;
    return true;
}

static bool find_secret(struct session *session, bool known, const char **secret, struct error *err)
{
    session->needs_secret = !session->ledger->operations->own_secret;
    if (!*secret && !session->needs_secret && !read_own_secret(session, known, secret, err))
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
    const char *lost = NULL;

    if (!session_fact(session, fingerprint_fact, &known, err)
        || !session_fact(session, lost_fact, &lost, err)
        || !find_secret(session, known != NULL, &secret, err))
        return false;
    if (secret)
        error_conceal(secret);
    else
        secret = session->id; /* an empty ledger, only read: any secret matches nothing */
    session->hasher = hasher_new(secret, strlen(secret));

    const struct hash hash = hasher_hash(session->hasher, "", "", 0);
    const struct hash_text fingerprint = hash_to_text(&hash);
    const struct fact facts[] = {{fingerprint_fact, fingerprint.text}, {lost_fact, ""}};
    session->lost |= lost != NULL;
    if (!known)
        return session->read_only
               || session_write(
                   session, (struct ledger_change){.facts = facts, .fact_count = 1 + session->lost},
                   err);
    if (text_equal(known, fingerprint.text))
        return true;
    error_set(err, ERROR_USAGE, "the ledger was written with another secret");
    return error_hint(err, "Restore that secret: under a new one no tombstone would match.");
}

/* The last step of the migration from version 1, for every job. Any write of a request seals it. */
static bool seal_plain_keys(struct session *session, struct error *err)
{
    const struct fact done = {plain_keys_fact, NULL};
    const char *wanted = NULL;

    if (!session_fact(session, plain_keys_fact, &wanted, err))
        return false;
    for (bool again = wanted != NULL; again;) {
        SCOPED(arena) arena = {0};
        struct requests open = {0};
        struct ledger_change change = {.facts = &done, .fact_count = 1};

        if (!session->ledger->operations->requests(session->ledger, &OPEN_REQUESTS, &arena, &open,
                                                   err))
            return false;
        change.requests.items = open.items;
        for (size_t i = 0; i < open.count; i++) {
            open.items[i].version++;
            if (open.items[i].key)
                open.items[change.requests.count++] = open.items[i];
        }
        if (!session_try_write(session, change, &again, err))
            return false;
    }
    return true;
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
           && unlock_ledger(session, secret, err)
           && (session->read_only || seal_plain_keys(session, err));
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

static struct hash record_key(const struct session *session, const char *record)
{
    return hasher_hash(session->hasher, "\nkept key\n", record, strlen(record));
}

static const char *seal(const struct session *session, const char *record, const char *bytes,
                        size_t size, struct arena *arena)
{
    const struct hash secret = record_key(session, record);
    struct buffer sealed = {0};

    cipher_seal(&sealed, &secret, bytes, size);
    return buffer_finish(&sealed, arena);
}

const char *session_seal(const struct session *session, const char *record, const char *key,
                         struct arena *arena)
{
    return seal(session, record, key, strlen(key), arena);
}

const char *session_seal_bytes(const struct session *session, const char *record,
                               const struct buffer *bytes, struct arena *arena)
{
    return seal(session, record, buffer_text(bytes), bytes->size, arena);
}

bool session_unseal_bytes(const struct session *session, const char *record, const char *sealed,
                          struct buffer *out)
{
    const struct hash secret = record_key(session, record);

    return cipher_open(out, &secret, sealed);
}

const char *session_unseal(const struct session *session, const char *record, const char *sealed,
                           struct arena *arena)
{
    SCOPED(buffer) key = {0};

    return session_unseal_bytes(session, record, sealed, &key)
               ? arena_string(arena, buffer_text(&key))
               : NULL;
}

static struct lease_terms renewed(const struct session *session, struct lease_terms lease)
{
    lease.expires = clock_now() + 1 + settings_ms(&session->catalog->ledger, "lease") / SECOND_MS;
    return lease;
}

/* Copies, because the sealed keys last only as long as `arena`. */
static struct requests with_sealed_keys(const struct session *session, struct requests requests,
                                        struct arena *arena)
{
    struct request *copies = ARENA_NEW(arena, struct request, requests.count);

    for (size_t i = 0; i < requests.count; i++) {
        copies[i] = requests.items[i];
        copies[i].sealed_key =
            copies[i].key ? session_seal(session, copies[i].id, copies[i].key, arena) : NULL;
    }
    return (struct requests){copies, requests.count};
}

bool session_try_write(const struct session *session, struct ledger_change change, bool *conflict,
                       struct error *err)
{
    const struct lease_terms terms =
        session->lease ? renewed(session, *session->lease) : (struct lease_terms){0};
    enum write_result result = WRITE_LEASE_LOST;
    SCOPED(arena) arena = {0};

    change.requests = with_sealed_keys(session, change.requests, &arena);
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

bool session_erasures(const struct session *session, struct hashes subjects, struct arena *arena,
                      struct past_erasures *erasures, struct error *err)
{
    return session->ledger->operations->erasures(session->ledger, subjects, arena, erasures, err);
}

bool session_holds(const struct session *session, struct arena *arena, struct legal_holds *holds,
                   struct error *err)
{
    return session->ledger->operations->holds(session->ledger, arena, holds, err);
}

bool session_copies(const struct session *session, struct copy_filter filter, struct arena *arena,
                    struct undo_copies *copies, struct error *err)
{
    return session->ledger->operations->copies(session->ledger, &filter, arena, copies, err);
}

bool session_sealed_tables(const struct session *session, int64_t seq, struct arena *arena,
                           const char **sealed, struct error *err)
{
    return session->ledger->operations->sealed_tables(session->ledger, seq, arena, sealed, err);
}

bool session_wipe_copies(const struct session *session, struct error *err)
{
    return session->ledger->operations->wipe_copies(session->ledger, err);
}

bool session_requests(const struct session *session, struct request_filter filter,
                      struct arena *arena, struct requests *requests, struct error *err)
{
    filter.job = session->catalog->job;
    if (!session->ledger->operations->requests(session->ledger, &filter, arena, requests, err))
        return false;
    for (size_t i = 0; i < requests->count; i++) {
        struct request *request = &requests->items[i];

        if (request->sealed_key)
            request->key = session_unseal(session, request->id, request->sealed_key, arena);
    }
    return true;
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

bool session_lease_holder(const struct session *session, const char *name, struct arena *arena,
                          const char **holder, struct error *err)
{
    return session->ledger->operations->holder(session->ledger, name, arena, holder, err);
}
