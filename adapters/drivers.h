/* Every kind of outside system. A new one is a line here and a line in drivers.c. */
#pragma once

#include "core/ports/driver.h"

/* Ends with NULL. */
extern const struct driver *const drivers[];

extern const struct driver command_driver;
extern const struct driver d1_driver;
extern const struct driver files_driver;
extern const struct driver meilisearch_driver;
extern const struct driver postgres_driver;
extern const struct driver postgrest_driver;
extern const struct driver redis_driver;
extern const struct driver s3_driver;
extern const struct driver sqlite_driver;
extern const struct driver trino_driver;
