/* The ledger in PostgreSQL, which several hosts can share. */
#include "adapters/sql/ledger.h"
#include "adapters/postgres/postgres.h"
#include "embedded_sql.h"

static bool connect_server(struct sql_ledger *ledger, enum access access, struct error *err)
{
    return postgres_connect(ledger->settings, access, &ledger->connection, err);
}

static bool wipe_copies(struct sql_ledger *ledger, struct error *err)
{
    pthread_mutex_lock(&ledger->mutex);
    const bool wiped =
        postgres_maintain(ledger->connection, sql_ledger_postgres_rebuild_copies, err);
    pthread_mutex_unlock(&ledger->mutex);
    return wiped;
}

bool postgres_ledger_open(const struct settings *settings, enum access access,
                          struct ledger **ledger, struct error *err)
{
    static const struct ledger_engine engine = {
        .connect = connect_server,
        .exists = sql_ledger_postgres_exists,
        .wipe_copies = wipe_copies,
        .before_migration = sql_ledger_postgres_lock,
        .after_migration = sql_ledger_postgres_grants,
    };

    return ledger_open(&engine, settings, access, ledger, err);
}
