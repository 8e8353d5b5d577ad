/* One kind's keys on their way from the walkers to the askers. Each key is asked about once,
 * however many targets hold it. Any thread may call these, but census_finish(). */
#pragma once

#include "core/absence/absence.h"
#include "core/run/run.h"

struct census {
    struct run *run;
    struct kind_run *kind;
    struct oracle *oracle; /* NULL in a replay, which asks the tombstones */
    size_t memory_limit;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned char *presences; /* by key */
    size_t capacity;
    size_t handed_out; /* to the askers */
    size_t answered;
    size_t unusual_bytes;
    bool draining; /* the askers should not wait for a full request */
    bool closed;
};

void census_init(struct census *census, struct run *run, struct kind_run *kind);
void census_free(struct census *census);

/* False if the kind has failed, and its targets need no more walking. */
bool census_add(struct census *census, const struct target *target, struct values page);

/* An asker's thread. It ends when the census is closed and answered, or has failed. */
void *census_ask(void *argument);
void census_close(struct census *census);

/* After all threads have ended: leaves only the absent keys. */
void census_finish(struct census *census);

/* Drops all keys but the absent ones, and renumbers those. The caller has the mutex, and every key
 * has its answer. */
void census_compact(struct census *census);
