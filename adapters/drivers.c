#include "adapters/drivers.h"

/* clang-format off */
const struct driver *const drivers[] = {
    &command_driver,
    &d1_driver,
    &files_driver,
    &meilisearch_driver,
    &postgres_driver,
    &postgrest_driver,
    &redis_driver,
    &s3_driver,
    &sqlite_driver,
    &trino_driver,
    NULL,
};
/* clang-format on */
