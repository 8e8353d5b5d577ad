/* What a job remembers from one run to the next. It is one fact in the ledger, written under the
 * job's lease. */
#pragma once

#include "core/evidence/session.h"

enum recall_topic {
    RECALL_TRUSTED,   /* targets that have shown a living key or been approved */
    RECALL_SWEPT,     /* targets that have been verified once */
    RECALL_TRUTH,     /* by kind: a keyed hash of its truth's address, table and filter */
    RECALL_UNSETTLED, /* stores whose files may still hold erased bytes */
    RECALL_UNUSUAL,   /* targets that hold keys in spellings which only a walk finds */
    RECALL_APPROVAL,  /* "run": the last one approved */
    /* The rest lasts for one day and one catalog. */
    RECALL_DONE,   /* stores that are verified */
    RECALL_KEYS,   /* by kind: the most keys that one run has seen */
    RECALL_LIVING, /* kinds with a living key */
};

struct recall {
    cJSON *json;
    const char *fact_name;
};

bool recall_load(struct recall *recall, struct session *session, const char *day,
                 struct error *err);
void recall_free(struct recall *recall);

/* For a ledger change; it lives in `arena`. */
struct fact recall_fact(const struct recall *recall, struct arena *arena);
bool recall_save(const struct recall *recall, struct session *session, struct error *err);

/* NULL if there is no such note. */
const char *recall_get(const struct recall *recall, enum recall_topic topic, const char *name);

/* A NULL value removes the note. */
void recall_set(struct recall *recall, enum recall_topic topic, const char *name,
                const char *value);
void recall_forget(struct recall *recall, enum recall_topic topic);

/* What RECALL_TRUTH holds for the kind's present truth, whose oracle must be prepared. */
struct hash_text recall_truth_name(struct session *session, const struct subject_kind *kind);
bool recall_other_truth(const struct recall *recall, struct session *session,
                        const struct subject_kind *kind);
