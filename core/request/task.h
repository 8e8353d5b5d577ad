/* What the files of an attempt share. */
#pragma once

#include "core/erase/fate.h"
#include "core/erase/rank.h"
#include "core/erase/readers.h"
#include "core/evidence/job_state.h"
#include "core/request/waiting.h"

/* One request's share of the attempt. */
struct request_task {
    struct request *request;
    struct subject subject;
    cJSON *earlier; /* the receipt so far */
    struct waiting_state waiting;
    bool account_is_fresh; /* noted for the store in hand */
    bool stopped;          /* before any store */
    bool lacks_truth;      /* and that for a truth's fault */
    enum fate fate;        /* the worst so far */
    const char *reason;
    struct task_store *stores;
};

struct task_store {
    bool wanted; /* this attempt is to erase here */
    bool waits;  /* for its children, which are about to have another turn */
    enum fate fate;
    bool lacks_truth; /* the fate is a truth's fault */
    int64_t *rows;    /* by target */
    int64_t *others_rows;
    int64_t *shared_values;
    int64_t restorable_until;
};

extern const char alive_reason[];

struct request_attempt {
    struct session *session;
    struct checkers *checkers;
    const struct job_state *job_state;
    struct store_readers *readers;
    bool in_run;
    struct request_task *tasks;
    size_t count;
    struct arena *arena;
};

/* Some of the tasks, and their subjects. */
struct task_group {
    struct request_task **tasks;
    struct subject *subjects;
    size_t count;
};

/* With room for all, or for so many. */
struct task_group group_empty(const struct request_attempt *attempt);
struct task_group group_with_room(size_t count, struct arena *arena);
void group_add(struct task_group *group, struct request_task *task);

/* Both keep the worst that has happened. A stopped task visits no further store. */
void task_set_back(struct request_task *task, enum fate fate, const char *reason);
void task_stop(struct request_task *task, enum fate fate, const char *reason);
enum fate task_fate_of_error(const struct error *err);
bool task_needs_absence(const struct request_task *task);

/* Erases in one store. Raises `rank` instead, if it turns out to be a truth's database. */
void erase_in_store(const struct request_attempt *attempt, const struct store_config *config,
                    enum rank *rank);

/* account.c: the first comes before any store, and the second before a batch with --living. */
void accounts_recognize(const struct request_attempt *attempt, const struct store_config *config);
bool accounts_remember(const struct request_attempt *attempt, struct task_group group,
                       struct store *store, struct error *err);

/* receipt.c. Whether an earlier attempt has verified every target of the store. That no longer
 * holds once the request has been blocked, since its subject may have lived on. */
bool receipt_covers(const struct request_task *task, const struct store_config *config);

const char *receipt_write(const struct catalog *catalog, const struct request_task *task,
                          struct arena *arena);
