/* Some of a kind's keys, as a named set of hashes in the ledger. All goes a page at a time, so
 * memory does not grow with the keys. Any thread may call these. */
#pragma once

#include "core/run/run.h"

/* Sets whose names begin so are dropped once no approval can need them. */
#define BRIEF_SET "brief:"

struct subject_set {
    struct session *session;
    const struct kind_run *kind;
    const char *name;
};

/* Adds to `found` those of the `chosen` keys that were in the set at the instant `by` or before. */
bool subject_set_find(struct subject_set set, const struct bits *chosen, int64_t by,
                      struct bits *found, struct error *err);
bool subject_set_add(struct subject_set set, const struct bits *chosen, struct error *err);
bool subject_set_add_at(struct subject_set set, const struct bits *chosen, int64_t at,
                        struct error *err);
bool subject_set_remove(struct subject_set set, const struct bits *chosen, struct error *err);

/* The kind's orphans; the caller frees them. */
struct bits orphans_of(const struct kind_run *kind);

/* Those that have passed the guards today. */
struct subject_set days_orphans(struct run *run, const struct kind_run *kind);
