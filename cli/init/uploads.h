/* Where the files are that a column names, and the advice that makes a sweep follow it. */
#pragma once

#include "core/discover/coverage.h"

struct upload_place {
    const struct store_config *store; /* NULL if the files were not found */
    const char *head;                 /* what the values have before the name; NULL for nothing */
    size_t found;
    size_t sampled;
};

/* How many of the values name something under the follower's pattern. A value that would hold its
 * subject is not tried. */
bool uploads_count(const struct target *follower, struct values values, size_t *found,
                   struct error *err);

/* Tries the values under the follower's pattern, also without what they begin with. */
struct upload_place uploads_try(const struct target *follower, struct values values,
                                struct arena *arena);

/* The same for the top of each store of files or objects, for a leftover that names files. A store
 * that cannot be read has none. */
struct upload_place uploads_find(const struct catalog *catalog, const struct proposal *proposal,
                                 struct arena *arena);

/* SQL for the term's value without that head; NULL if there is none. */
const char *uploads_cut(const char *term, const char *head, struct arena *arena);

/* Sentences with the lines to paste. */
const char *uploads_advice(const struct catalog *catalog, const struct proposal *proposal,
                           struct upload_place place, struct arena *arena);

/* Those that must come before a follower's own, if the catalog lacks its parent; or "". */
const char *uploads_parent_advice(const struct catalog *catalog, const struct source *source,
                                  struct arena *arena);
