/* What can happen to a request while it waits: its key is given to someone else, the clock turns
 * out to have been slow, or a restored ledger forgets that it was cancelled. The notes on these
 * are members of its receipt. */
#pragma once

#include "core/absence/absence.h"
#include "core/request/filing.h"

struct waiting_state {
    bool seen_absent;
    bool key_reused;    /* seen alive after that */
    int64_t restart_at; /* the cooling-off begins again once the clock has passed this; 0 if not */
    int64_t wait_seconds;
    /* From an attempt that may have erased the account: see account.c. Empty if none has. */
    struct hash_text account;
    struct hash_text account_store; /* of the store's name */
};

extern const char key_reused_reason[];

struct waiting_state waiting_state_of(const struct request *request);
void waiting_state_add(struct waiting_state waiting, cJSON *receipt);
void waiting_state_set(struct request *request, struct waiting_state waiting, struct arena *arena);

/* See request_file_unlisted(). */
bool waiting_was_filed_by_sweep(const struct request *request);

/* Whether its cooling-off is over. */
bool request_is_due(const struct request *request);

/* Makes the requests that were cancelled before a restore cancelled again, unwritten. */
bool waiting_cancel_revived(struct session *session, struct requests requests, bool *changed,
                            struct error *err);

/* Brings unfinished requests up to date in the ledger. It asks the truth about
 * those that are due, or about all. A truth that does not answer changes nothing. */
bool waiting_update(struct session *session, struct checkers *checkers, struct requests requests,
                    bool ask_about_all, struct arena *arena, struct error *err);
