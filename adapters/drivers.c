#include "adapters/drivers.h"

/* A new kind of system is one line here. */
#define EACH_DRIVER(X)    \
    X(command_driver)     \
    X(d1_driver)          \
    X(files_driver)       \
    X(meilisearch_driver) \
    X(postgres_driver)    \
    X(postgrest_driver)   \
    X(redis_driver)       \
    X(s3_driver)          \
    X(sqlite_driver)      \
    X(trino_driver)

#define DECLARE(name) extern const struct driver name;
#define ADDRESS(name) &(name),

EACH_DRIVER(DECLARE)
const struct driver *const drivers[] = {EACH_DRIVER(ADDRESS) NULL};
