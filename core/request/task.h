/* What the files of an attempt share. */
#pragma once

#include "core/erase/rank.h"
#include "core/request/attempt.h"

extern const char alive_reason[];

struct request_attempt {
    struct session *session;
    const struct recall *recall;
    bool in_run;
    struct errand *errands;
    size_t count;
    struct arena *arena;
};

/* Some of the errands, and their subjects. */
struct party {
    struct errand **errands;
    struct subject *subjects;
    size_t count;
};

/* With room for all. */
struct party party_empty(const struct request_attempt *attempt);
void party_join(struct party *party, struct errand *errand);

/* Both keep the worst that has happened. A stopped errand visits no further store. */
void errand_set_back(struct errand *errand, enum progress progress, const char *reason);
void errand_stop(struct errand *errand, enum progress progress, const char *reason);
enum progress errand_progress_of(const struct error *err);
bool errand_needs_absence(const struct errand *errand);

/* visit.c: erases in one store. Raises `rank` instead, if it turns out to be a truth's database. */
void visit_store(const struct request_attempt *attempt, const struct store_config *config,
                 enum rank *rank);

/* account.c: the first comes before any store, and the second before a batch with --living. */
void accounts_recognize(const struct request_attempt *attempt, const struct store_config *config);
bool accounts_remember(const struct request_attempt *attempt, struct party party,
                       struct store *store, struct error *err);
