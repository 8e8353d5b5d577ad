/* What a job remembers from one run to the next. It is one fact in the ledger, written under the
 * job's lease. */
#pragma once

#include "core/evidence/session.h"
#include "core/ports/truth.h"

enum job_topic {
    JOB_TRUSTED,     /* targets that have shown a living key or been approved */
    JOB_SWEPT,       /* targets that have been verified once, each with what it then erased */
    JOB_TRUTH,       /* by kind: a keyed hash of its truth's address, table and filter */
    JOB_TRUTH_PARTS, /* by kind: that hash again, and then one for each of the three */
    JOB_UNWIPED,     /* stores whose files may still hold erased bytes */
    JOB_UNUSUAL,     /* targets that hold keys in spellings which only a walk finds */
    JOB_GAPS,        /* by store: what coverage_add_gaps() last found there, as JSON */
    JOB_APPROVAL,    /* "run": the last one approved */
    /* The rest lasts for one day and one catalog. */
    JOB_DONE,   /* stores that are verified */
    JOB_KEYS,   /* by kind: the most keys that one run has seen */
    JOB_LIVING, /* kinds with a living key */
};

struct job_state {
    cJSON *json;
    const char *fact_name;
};

bool job_state_load(struct job_state *job_state, struct session *session, const char *day,
                    struct error *err);
void job_state_free(struct job_state *job_state);

/* For a ledger change; it lives in `arena`. */
struct fact job_state_fact(const struct job_state *job_state, struct arena *arena);
bool job_state_save(const struct job_state *job_state, struct session *session, struct error *err);

/* NULL if there is no such note. */
const char *job_state_get(const struct job_state *job_state, enum job_topic topic,
                          const char *name);

/* A NULL value removes the note. */
void job_state_set(struct job_state *job_state, enum job_topic topic, const char *name,
                   const char *value);
void job_state_forget(struct job_state *job_state, enum job_topic topic);

/* What JOB_TRUTH holds for a truth of that identity, and whether earlier nights had another. */
struct hash_text job_state_truth_name(const struct session *session, const char *identity);
bool job_state_other_truth(const struct job_state *job_state, const struct subject_kind *kind,
                           struct hash_text truth);

/* Notes the parts of the kind's truth, if it is the one that JOB_TRUTH holds. */
void job_state_note_truth(struct job_state *job_state, struct session *session,
                          const struct subject_kind *kind, struct truth_identity truth);

/* What is new about such another truth, as in "another address and another filter". */
const char *job_state_truth_change(const struct job_state *job_state, struct session *session,
                                   const struct subject_kind *kind, struct truth_identity truth);

/* A target is new again once it erases what it used to leave: it retained its rows, or it is a
 * `scrub` with another `set`. */
void job_state_note_swept(struct job_state *job_state, const struct target *target);
bool job_state_has_swept(const struct job_state *job_state, const struct target *target);

/* A request lacks the job's lease, so it leaves a fact of this name in place of JOB_UNWIPED. */
const char *job_state_unwiped_fact(struct session *session, const struct store_config *config);
