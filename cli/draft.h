/* The catalog that `init` and `discover` print. */
#pragma once

#include "cli/command.h"
#include "core/discover/coverage.h"

/* Surveys the catalog's stores and adds what it finds to `draft`, which is that catalog as it is to
 * be printed. Prints it on stdout, and what is left for a person to decide on stderr. */
bool draft_complete(const struct invocation *call, const struct catalog *catalog, cJSON *draft,
                    struct error *err);

/* A proposal as a member of `targets` or of `ignore`, without a note. The caller frees it. */
cJSON *draft_target(const struct catalog *catalog, const struct proposal *proposal);
cJSON *draft_ignore(const struct proposal *proposal, const char *reason);

/* Appends the value on one line, with a space after each comma and colon. */
void draft_write_line(struct buffer *out, const cJSON *value);
