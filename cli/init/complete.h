/* The catalog that `init` and `discover` print. */
#pragma once

#include "cli/command.h"

/* Surveys the catalog's stores and adds what it finds to `draft`, which is that catalog as it is to
 * be printed. Prints it on stdout, and what is left for a person to decide on stderr. */
bool draft_complete(const struct invocation *call, const struct catalog *catalog, cJSON *draft,
                    struct error *err);
