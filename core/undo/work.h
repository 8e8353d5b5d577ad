/* What an undo was asked for, and how far it has come. */
#pragma once

#include "core/absence/absence.h"
#include "core/erase/readers.h"
#include "core/evidence/undo_log.h"

/* A subject ends with the greatest that it has met. */
enum undo_state {
    UNDO_NO_COPY,
    UNDO_EARLIER,    /* another undo has done it */
    UNDO_ABSENT,     /* so the next night would erase it again */
    UNDO_DONE,       /* or, in a dry run, would be */
    UNDO_FAILED,     /* in some database, which a retry may mend */
    UNDO_LEFT_ALONE, /* in some database, for a cause of its own */
    UNDO_REQUESTED,  /* its erasure has been asked for */
    UNDO_STATES
};
extern const char *const undo_state_names[];

struct undo_subject {
    struct hash hash;
    struct subject_names names; /* both NULL if every copy was altered */
    struct subject subject;     /* its kind is NULL if the catalog has none of that name */
    bool may_return;            /* no night would erase it again */
    bool has_copy;
    int64_t first_saved; /* when the oldest of those was */
    bool recorded;
    enum undo_state state;
    int64_t rows;
};

/* Subjects who were left alone in a store for one cause. */
struct undo_refusal {
    const char *store;
    const char *cause;
    size_t subjects;
    bool in_conflict;
};

struct undo_table {
    const char *store;
    const char *table;
    int64_t inserted;
    int64_t updated;
    int64_t given_up;
};

/* Set the first four members, and give either a run or subjects. */
struct undo {
    struct session *session;
    const char *run;
    bool dry;
    bool partial; /* a row in conflict is given up, and does not leave its subject alone */

    bool busy;                     /* another process has a lease, so nothing was done */
    bool done_before;              /* an earlier undo has taken back some of `run` */
    struct undo_subject *subjects; /* those that were given come first, in their order */
    size_t subject_count;
    struct undo_table *tables;
    size_t table_count;
    struct undo_refusal *refusals;
    size_t refusal_count;
    int64_t withheld_rows; /* they also name someone who stays erased */
    struct set limits;     /* sentences on what cannot be taken back, each with its NUL */

    struct set hashes; /* numbers the subjects */
    size_t subject_capacity;
    struct checkers checkers;
    struct job_state job_state;
    struct store_readers readers;
    struct arena arena;
};
