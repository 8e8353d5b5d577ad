/* What the files of an attempt share. */
#pragma once

#include "core/erase/fate.h"
#include "core/erase/rank.h"
#include "core/erase/readers.h"
#include "core/evidence/job_state.h"
#include "core/request/cause.h"
#include "core/request/occasion.h"
#include "core/request/scope.h"
#include "core/request/waiting.h"

/* One request's share of the attempt. */
struct request_task {
    struct request *request;
    struct subject subject;
    bool takes_part;
    cJSON *receipt;      /* so far */
    cJSON **lines;       /* its lines, by the number of the target */
    bool stale;          /* they no longer show that a store is done */
    cJSON *went;         /* its share of the outcomes that the receipt has not counted */
    cJSON *copies_until; /* of those rows, by target id */
    struct waiting_state waiting;
    bool account_is_fresh; /* noted for the store in hand */
    bool stopped;          /* before any store */
    bool lacks_truth;      /* and that for a truth's fault */
    enum fate fate;        /* the worst so far */
    const char *reason;
    const char *cause; /* of a block that can be told to last without an attempt; else NULL */
    struct task_store *stores;
};

struct task_store {
    bool wanted; /* this attempt is to erase here */
    bool waits;  /* for its children, which are about to have another turn */
    enum fate fate;
    enum fate deferral; /* FATE_LEGAL_HOLD or FATE_SENT if that is why; else 0 */
    bool lacks_truth;   /* the fate is a truth's fault */
    int64_t *retained;  /* by target; both are NULL until something is counted */
    int64_t *shared_values;
};

extern const char alive_reason[];

struct request_attempt {
    struct session *session;
    struct checkers *checkers;
    const struct job_state *job_state;
    struct store_readers *readers;
    struct request_scope *scope;
    enum occasion occasion;
    bool freezes; /* it applies only the targets that do */
    cJSON **gaps; /* by store; NULL unless it was opened */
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
void task_note_legal_hold(const struct request_attempt *attempt, struct request_task *task);
enum fate task_fate_of_error(const struct error *err);
bool task_needs_absence(const struct request_task *task);

/* Erases in one store. Raises `rank` instead, if it turns out to be a truth's database. */
void erase_in_store(const struct request_attempt *attempt, const struct store_config *config,
                    enum rank *rank);

/* account.c: the first comes before any store, and the second before a batch with --living. */
void accounts_recognize(const struct request_attempt *attempt, const struct store_config *config);
bool accounts_remember(const struct request_attempt *attempt, struct task_group group,
                       struct store *store, struct error *err);

/* results.c: in this order. The second says whether an earlier attempt has verified every target of
 * the store. That no longer holds once the request has been blocked or repeated. */
void results_recall(const struct request_attempt *attempt, struct request_task *task);
bool results_cover(const struct request_task *task, const struct store_config *config);
void results_note_gaps(const struct request_attempt *attempt, struct store *store);
bool results_count(const struct request_attempt *attempt, struct error *err);
bool results_write(const struct request_attempt *attempt, struct request_task *task,
                   struct error *err);
