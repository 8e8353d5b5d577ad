/* What a process keeps open. It stays within `max_connections` and a few dozen descriptors, however
 * many stores the catalog has. */
#pragma once

#include "core/ports/config.h"

/* Before the first connection. */
void connections_limit(const struct catalog *catalog);

/* Closes those that are idle: before a wait for another process, and at the end. */
void connections_hang_up(const struct driver *const *drivers);

/* Whether a handle may be kept for later, which saves reading the schema again. */
bool connections_allow_keeping(const struct store_config *config);

/* How many stores may be read side by side, and how many tables of one. */
size_t connections_stores_at_once(const struct catalog *catalog);
size_t connections_tables_at_once(const struct catalog *catalog);
