/* The catalog, the ledger and the database files that lie under a root. A followed value is a
 * user's text, and could name one of them. */
#pragma once

#include "core/ports/config.h"

/* `root` is a real path and ends in a slash. Gives patterns for vital_has(); usually none. */
struct values vital_find(const struct catalog *catalog, const char *root, struct arena *arena);

/* Whether the name, relative to the root, is such a file or a companion such as its log. */
bool vital_has(struct values patterns, const char *name);
