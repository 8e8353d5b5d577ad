/* One job's evidence, added up by quarter. Only outcomes are summed, so nothing that was merely
 * found or planned counts. An erasure belongs to the sweep's day on which it was recorded. */
#pragma once

#include "core/evidence/evidence.h"
#include "core/report/trend.h"

enum {
    ORIGIN_COUNT = ORIGIN_REPLAY + 1,
    ACTION_COUNT = ACTION_RETAIN + 1 /* a lookup has no rows */
};

/* Of several runs in a day, the greatest counts. */
enum night_state {
    NIGHT_NOT_DUE, /* before the first sweep, or not over yet */
    NIGHT_MISSED,
    NIGHT_FAILED,
    NIGHT_BLOCKED,
    NIGHT_VERIFIED,
    NIGHT_STATE_COUNT,
};
extern const char *const night_state_names[];

struct night {
    enum night_state state;
    int64_t subjects; /* orphans, without the backlog */
    int64_t backlog;
};

struct target_total {
    const char *store;
    const char *owner; /* by today's catalog; may be NULL, as may `column` and `reason` */
    const char *name;
    const char *column;
    const char *reason;
    const char *label;
    enum action action;
    int64_t subjects; /* orphans */
    int64_t rows[ORIGIN_COUNT];
    int64_t others_rows; /* these two are among the sweeps' rows */
    int64_t dangling_rows;

    struct pace pace;
    int64_t *daily; /* the subjects of `pace`, by day of the quarter */
    const struct target_total *before;
    int64_t rising_since; /* a day, if it is behind the quarter's rise; else 0 */
};

struct store_total {
    const char *name;
    const char *owner;
    int64_t subjects;             /* orphans */
    int64_t rows[ACTION_COUNT];   /* of orphans */
    const char *restorable_until; /* a timestamp; NULL if no backup is known */
};

struct request_total {
    int64_t accepted;
    int64_t verified;
    int64_t failed;
    int64_t cancelled;
    int64_t longest_seconds; /* from received to verified */
};

struct quarter {
    int64_t number;
    int64_t first_day;
    size_t day_count;
    struct night *nights;
    int64_t days[NIGHT_STATE_COUNT];
    int64_t runs;
    int64_t subjects; /* orphans, with the backlog */
    int64_t backlog;
    int64_t rows[ORIGIN_COUNT]; /* without retained ones */
    int64_t undone_subjects;    /* taken back in this quarter, and not taken off the others */
    int64_t undone_rows;
    int64_t undo_until; /* when the last of its copies for undo expires; 0 if it made none */
    struct pace pace;
    struct pace pace_before;
    enum trend trend;
    struct request_total requests;

    /* Those with any rows, in the order of their names. */
    struct store_total *stores;
    size_t store_count;
    struct target_total *targets;
    size_t target_count;
};

/* Oldest first. Quarters before the job's first entry are left out, but for the last one. */
struct history {
    struct quarter *quarters;
    size_t count;
    int64_t today;
    int64_t first_sweep_day; /* 0 if there has been none */
    struct arena arena;
};

/* Reads `count` quarters that end with `last`. The caller frees the arena, even after a failure. */
bool history_read(struct session *session, int64_t last, int64_t count, struct history *history,
                  struct error *err);

/* The quarter in which the session started. */
int64_t history_present_quarter(const struct session *session);

/* Sets the quarter's days, paces and trend, from its counts and the judged quarter before it, which
 * may be NULL. */
void history_judge(const struct history *history, struct quarter *quarter,
                   const struct quarter *before);

/* Orders targets by name; 0 for the same target in two quarters. */
int history_compare_targets(const void *a, const void *b);

/* The `owner` of a store in today's catalog, or NULL. */
const char *history_owner(const struct catalog *catalog, const char *store);
