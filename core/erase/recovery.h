/* Closing the intents whose end nobody saw, from what is in the store now.
 *
 * An intent stays open while its batch can still take effect: while its transaction is open, or
 * the store's `in_flight_ms` have not passed. It also waits for an open intent of the other lease
 * that has some of its subjects, since both could claim the same rows. */
#pragma once

#include "core/erase/readers.h"
#include "core/evidence/intent.h"
#include "core/ports/store.h"

/* Each lease looks after its own intents: the requests' or, with the job's, all others. */
enum lease_kind { LEASE_OF_JOB, LEASE_OF_REQUESTS };
enum lease_kind lease_kind_of(enum origin origin);

struct recovery {
    struct session *session;
    enum lease_kind lease;
    struct store_readers *readers;
    bool alone; /* the session holds both leases */
    /* Subjects whose keys are at hand. If they cover an intent, the store need not be walked. */
    const struct subject *known;
    size_t known_count;
    const struct spelling_hints *hints; /* theirs; may be NULL */
    int64_t *erased; /* by target: takes what this session's intents erased; likewise */
};

enum resolution {
    RESOLUTION_OPEN,
    RESOLUTION_UNDONE,
    RESOLUTION_PARTLY, /* it is credited with the rows that are missing */
    RESOLUTION_COMMITTED,
};

/* Whether the store has intents to close; for a template, whether any instance has. */
bool recovery_needed(const struct recovery *recovery, const struct store_config *config,
                     bool *needed, struct error *err);

/* Closes those that can be closed, or one. */
bool recovery_close(const struct recovery *recovery, struct store *store, bool *any_open,
                    struct error *err);
bool recovery_resolve(const struct recovery *recovery, struct store *store,
                      const struct intent *intent, enum resolution *resolution, struct error *err);

/* Closes the intents that name no store, and so have nothing to look up. */
bool recovery_close_storeless(const struct recovery *recovery, struct error *err);

/* The time in flight is reckoned from the intent, so an old one must not be sent again. */
bool recovery_allows_sending(const struct store *store, const struct intent *intent);
