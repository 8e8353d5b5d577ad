#include "core/ports/connections.h"

/* An open store costs memory, and a SQLite file up to three descriptors. */
enum { MOST_KEPT_STORES = 16, MOST_STORES_AT_ONCE = 8, MOST_TABLES_AT_ONCE = 3 };

static size_t most_connections(const struct catalog *catalog)
{
    return (size_t)settings_integer(&catalog->settings, "max_connections");
}

void connections_limit(const struct catalog *catalog)
{
    for (const struct driver *const *driver = catalog->drivers; *driver; driver++)
        if ((*driver)->limit_connections)
            (*driver)->limit_connections(most_connections(catalog));
}

void connections_hang_up(const struct driver *const *drivers)
{
    for (const struct driver *const *driver = drivers; *driver; driver++)
        if ((*driver)->hang_up)
            (*driver)->hang_up();
}

bool connections_allow_keeping(const struct store_config *config)
{
    return !config->instance && !config->driver->keeps_connection
           && config->catalog->store_count <= MOST_KEPT_STORES;
}

size_t connections_stores_at_once(const struct catalog *catalog)
{
    size_t keeping = 0;

    for (size_t i = 0; i < catalog->store_count; i++)
        keeping += catalog->stores[i].driver->keeps_connection;
    return MIN(keeping > most_connections(catalog) ? most_connections(catalog) : SIZE_MAX,
               MOST_STORES_AT_ONCE);
}

size_t connections_tables_at_once(const struct catalog *catalog)
{
    return MIN(most_connections(catalog), MOST_TABLES_AT_ONCE);
}
