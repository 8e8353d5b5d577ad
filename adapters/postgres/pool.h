/* The process's connections, which stores, truths and the ledger share. A handle has one only for
 * the length of a transaction, so their number does not grow with the catalog. Any thread may call
 * these. */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>
#include <stdint.h>

/* The connections to one host and port. It lasts as long as the process. */
struct postgres_server;

/* Contacts nothing. */
struct postgres_server *postgres_server_of(const PQconninfoOption *url);

/* A place in the server's log, and when it was the end. For the one thread that erases. */
struct log_mark {
    int64_t place;
    int64_t at;
};
struct log_mark *postgres_server_mark(struct postgres_server *server);

struct postgres_call {
    struct postgres_server *server;
    const char *url;
    int64_t timeout_ms;
    bool holds_one; /* so a wait for others to end might be a wait for itself */
};

/* Waits while the server has its most connections and all are in use. */
PGconn *postgres_pool_take(struct postgres_call call, struct error *err);

/* For a connection outside any transaction, and for one that is of no more use. */
void postgres_pool_give_back(struct postgres_call call, PGconn *connection);
void postgres_pool_discard(struct postgres_server *server, PGconn *connection);

/* The hooks of the driver. */
void postgres_pool_limit(size_t most_connections);
void postgres_pool_hang_up(void);
