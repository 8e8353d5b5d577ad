#include "core/evidence/session.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/absence/absence.h"
#include "core/evidence/lease.h"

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

    if (!*secret && ledger->operations->own_secret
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

    if (!session->ledger->operations->fact(session->ledger, fingerprint_fact, &session->arena,
                                           &known, err)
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
        return session->read_only
               || session_write(session, (struct ledger_change){.facts = &fact, .fact_count = 1},
                                err);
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
    session->checkers = ARENA_NEW(&session->arena, struct absence_checker *, catalog->kind_count);
    return settings_secret(&catalog->ledger, "secret", &session->arena, &secret, err)
           && catalog->ledger_driver->open_ledger(&catalog->ledger, access, &session->ledger, err)
           && unlock_ledger(session, secret, err);
}

void session_close(struct session *session)
{
    while (session->lease)
        lease_drop(session);
    for (size_t i = 0; i < session->catalog->kind_count; i++)
        if (session->checkers[i])
            absence_free(session->checkers[i]);
    if (session->ledger)
        session->ledger->operations->close(session->ledger);
    if (session->hasher)
        hasher_free(session->hasher);
    diagnostics_free(&session->diagnostics);
    arena_free(&session->arena);
}

bool session_write(struct session *session, struct ledger_change change, struct error *err)
{
    bool conflict = false;

    return lease_write(session, change, &conflict, err);
}

struct hash session_hash(const struct session *session, const struct subject *subject)
{
    struct key_text key;

    key_to_text(&subject->key, &key);
    return hasher_hash(session->hasher, subject->kind->name, key.text, strlen(key.text));
}

struct absence_checker *session_checker(struct session *session, const struct subject_kind *kind)
{
    if (!session->checkers[kind->number])
        session->checkers[kind->number] = absence_new(session->catalog, kind);
    return session->checkers[kind->number];
}
