/* Closing the intents that a killed run left open, from what is in the store now. */
#pragma once

#include "core/erase/intent.h"
#include "core/store.h"

/* Each lease looks after its own intents: the requests' or, with the job's, all others. */
enum custody { CUSTODY_JOB, CUSTODY_REQUESTS };

struct recovery {
    struct session *session;
    enum custody custody;
    /* Subjects whose keys are at hand. If they cover an intent, the store need not be walked. */
    const struct subject *known;
    size_t known_count;
};

/* Whether the store has intents to close. */
bool recovery_needed(const struct recovery *recovery, const struct store_config *config,
                     bool *needed, struct error *err);
bool recovery_close(const struct recovery *recovery, struct store *store, struct error *err);

/* Closes the intents that name no store, and so have nothing to look up. */
bool recovery_close_storeless(const struct recovery *recovery, struct error *err);
