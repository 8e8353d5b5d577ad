/* Reads and checks the catalog. core/ports/config.h has what it becomes. */
#pragma once

#include "core/ports/config.h"

/* `drivers` ends with NULL. Errors are ERROR_USAGE and name file, place and cause. The catalog
 * must not move afterwards, and needs catalog_free() even after a failure. */
bool catalog_load(struct catalog *catalog, const char *path, const struct driver *const *drivers,
                  struct error *err);

/* The same for text in memory, with a NUL at text[size]. Relative paths start at `folder`. */
bool catalog_parse(struct catalog *catalog, const char *text, size_t size, const char *folder,
                   const struct driver *const *drivers, struct error *err);
void catalog_free(struct catalog *catalog);

/* Fails if the URL, token or secret of any truth or store cannot be read. */
bool catalog_try_secrets(const struct catalog *catalog, struct error *err);
