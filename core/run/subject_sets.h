/* Some of a kind's keys, as hashes filed in the ledger under a scope. All goes a page at a time, so
 * memory does not grow with the keys. Any thread may call these. */
#pragma once

#include "core/run/run.h"

/* Marks in scopes that begin so are dropped once no approval can need them. */
#define BRIEF_SCOPE "brief:"

struct marking {
    struct session *session;
    const struct kind_run *kind;
    const char *scope;
};

/* Adds to `marked` those of the `chosen` keys that were marked at the instant `by` or before. */
bool marks_find(struct marking marking, const struct bits *chosen, int64_t by, struct bits *marked,
                struct error *err);
bool marks_add(struct marking marking, const struct bits *chosen, struct error *err);
bool marks_add_at(struct marking marking, const struct bits *chosen, int64_t at, struct error *err);
bool marks_remove(struct marking marking, const struct bits *chosen, struct error *err);
bool marks_count(struct marking marking, int64_t *count, struct error *err);

/* The kind's orphans; the caller frees them. */
struct bits orphans_of(const struct kind_run *kind);
