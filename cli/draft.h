/* Proposals as catalog text. */
#pragma once

#include "core/discover/coverage.h"

/* A proposal as a member of `targets` or of `ignore`, without a note. The caller frees it. */
cJSON *draft_target(const struct catalog *catalog, const struct proposal *proposal);
cJSON *draft_ignore(const struct proposal *proposal, const char *reason);

/* The `via` of a follower; `expression` may be NULL. The target that looks the source's rows up. */
cJSON *draft_via(const struct source *source, const char *expression);
cJSON *draft_lookup(const struct catalog *catalog, const struct source *source);

/* The value on one line, in `arena`. Frees the value. */
const char *draft_line(cJSON *value, struct arena *arena);

/* Appends the value on one line, with a space after each comma and colon. */
void draft_write_line(struct buffer *out, const cJSON *value);

/* Likewise on several, with one for each member of a list. */
void draft_write_indented(struct buffer *out, const cJSON *value, int depth);
