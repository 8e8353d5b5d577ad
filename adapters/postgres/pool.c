#include "adapters/postgres/pool.h"

#include "adapters/postgres/failure.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/text.h"
#include "core/ports/driver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FAREWELL_MS = 200, OLDEST_SERVER = 13, VERSION_UNIT = 10000 };

struct idle_connection {
    PGconn *connection;
    char *url;
};

struct postgres_server {
    const char *address;
    size_t open;
    size_t most;
    struct idle_connection *idle; /* the longest idle first */
    size_t idle_count;
    size_t idle_capacity;
    struct log_mark mark;
    struct postgres_server *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static struct postgres_server *servers;
static struct arena lasting;
static size_t most_for_each = USUAL_MOST_CONNECTIONS;

static const char *option(const PQconninfoOption *url, const char *keyword)
{
    while (!text_equal(url->keyword, keyword))
        url++;
    const char *inherited = url->envvar ? getenv(url->envvar) : NULL;
    const char *value = url->val && *url->val ? url->val : inherited;
    return value ? value : "";
}

/* Sockets and loopback addresses all lead to this host, where the port tells the servers apart. */
static const char *address_of(const PQconninfoOption *url, struct arena *arena)
{
    static const char *const here[] = {"", "localhost", "127.0.0.1", "::1", NULL};
    const char *host = option(url, *option(url, "hostaddr") ? "hostaddr" : "host");
    const char *port = option(url, "port");

    return arena_printf(arena, "%s %s", *host == '/' || text_index(here, host) >= 0 ? "" : host,
                        *port ? port : "5432");
}

struct postgres_server *postgres_server_of(const PQconninfoOption *url)
{
    SCOPED(arena) arena = {0};
    const char *address = address_of(url, &arena);

    pthread_mutex_lock(&mutex);
    struct postgres_server *server = servers;
    while (server && !text_equal(server->address, address))
        server = server->next;
    if (!server) {
        server = ARENA_NEW(&lasting, struct postgres_server, 1);
        *server = (struct postgres_server){arena_string(&lasting, address), .most = most_for_each,
                                           .next = servers};
        servers = server;
    }
    pthread_mutex_unlock(&mutex);
    return server;
}

struct log_mark *postgres_server_mark(struct postgres_server *server)
{
    return &server->mark;
}

/* The server counts a connection until its process has ended, and only then closes the socket. */
static void finish_and_wait(PGconn *connection)
{
    struct pollfd end = {fcntl(PQsocket(connection), F_DUPFD_CLOEXEC, 0), POLLIN, 0};
    char rest[256];

    PQfinish(connection);
    while (end.fd >= 0 && poll(&end, 1, FAREWELL_MS) > 0 && read(end.fd, rest, sizeof rest) > 0)
        continue;
    if (end.fd >= 0)
        close(end.fd);
}

/* A pooler that does not pass the version on is given the benefit of the doubt. */
static bool check_version(const PGconn *connection, struct error *err)
{
    const int version = PQserverVersion(connection) / VERSION_UNIT;

    if (!version || version >= OLDEST_SERVER)
        return true;
    error_set(err, ERROR_PERMANENT, "the server is PostgreSQL %d, and %d or later is needed",
              version, OLDEST_SERVER);
    return error_hint(err, "Upgrade the server.");
}

static PGconn *dial(struct postgres_call call, bool *full, struct error *err)
{
    /* Later keywords win: the URL may override what precedes it. */
    static const char *const keywords[] = {"connect_timeout", "fallback_application_name", "dbname",
                                           "client_encoding", NULL};
    char seconds[24];

    snprintf(seconds, sizeof seconds, "%" PRId64, MAX(call.timeout_ms / SECOND_MS, 2));
    const char *const values[] = {seconds, "orphan-sweep", call.url, "UTF8", NULL};
    PGconn *connection = memory_check(PQconnectdbParams(keywords, values, 1));
    const bool connected = PQstatus(connection) == CONNECTION_OK
                           && PQsetnonblocking(connection, 1) == 0
                           && PQenterPipelineMode(connection);
    if (connected ? check_version(connection, err) : postgres_connect_error(connection, err))
        return connection;
    *full = postgres_is_full(connection);
    PQfinish(connection);
    return NULL;
}

static PGconn *remove_idle(struct postgres_server *server, size_t place)
{
    PGconn *connection = server->idle[place].connection;

    free(server->idle[place].url);
    memmove(&server->idle[place], &server->idle[place + 1],
            (--server->idle_count - place) * sizeof *server->idle);
    return connection;
}

/* Makes a place among the open connections the caller's. It comes with an idle connection, which
 * `fits` if it has the caller's URL, or with none. */
static bool claim_place(struct postgres_call call, PGconn **connection, bool *fits)
{
    struct postgres_server *server = call.server;
    const size_t least = call.holds_one ? 2 : 1;

    pthread_mutex_lock(&mutex);
    while (server->most >= least && !server->idle_count && server->open >= server->most)
        pthread_cond_wait(&freed, &mutex);
    const bool claimed = server->most >= least;
    size_t place = server->idle_count;
    while (place && !text_equal(server->idle[place - 1].url, call.url))
        place--;
    *fits = place > 0;
    if (claimed && (*fits || server->open >= server->most))
        *connection = remove_idle(server, *fits ? place - 1 : 0);
    else
        server->open += claimed;
    pthread_mutex_unlock(&mutex);
    return claimed;
}

/* A server or a role that has no room for more must make do with those that are open. */
static bool make_do(struct postgres_server *server)
{
    pthread_mutex_lock(&mutex);
    const bool any = server->open > 0;
    if (any)
        server->most = MIN(server->most, server->open);
    pthread_cond_broadcast(&freed);
    pthread_mutex_unlock(&mutex);
    return any;
}

PGconn *postgres_pool_take(struct postgres_call call, struct error *err)
{
    bool full = false;

    do {
        PGconn *connection = NULL;
        bool fits = false;

        if (!claim_place(call, &connection, &fits)) {
            error_format(err, ERROR_TRANSIENT, "only one connection is allowed");
            return NULL;
        }
        /* The second look notices a connection that the server closed while it was idle. */
        if (fits && PQconsumeInput(connection) && PQconsumeInput(connection))
            return connection;
        if (connection)
            finish_and_wait(connection);
        connection = dial(call, &full, err);
        if (connection)
            return connection;
        postgres_pool_discard(call.server, NULL);
    } while (full && !call.holds_one && make_do(call.server));
    return NULL;
}

void postgres_pool_give_back(struct postgres_call call, PGconn *connection)
{
    struct postgres_server *server = call.server;

    pthread_mutex_lock(&mutex);
    server->idle = memory_reserve(server->idle, &server->idle_capacity, server->idle_count + 1,
                                  sizeof *server->idle);
    server->idle[server->idle_count++] =
        (struct idle_connection){connection, memory_check(strdup(call.url))};
    pthread_cond_broadcast(&freed);
    pthread_mutex_unlock(&mutex);
}

void postgres_pool_discard(struct postgres_server *server, PGconn *connection)
{
    if (connection)
        finish_and_wait(connection);
    pthread_mutex_lock(&mutex);
    server->open--;
    pthread_cond_broadcast(&freed);
    pthread_mutex_unlock(&mutex);
}

void postgres_pool_limit(size_t most_connections)
{
    most_for_each = most_connections;
}

void postgres_pool_hang_up(void)
{
    pthread_mutex_lock(&mutex);
    for (struct postgres_server *server = servers; server; server = server->next) {
        for (; server->idle_count; server->open--)
            PQfinish(remove_idle(server, 0));
    }
    pthread_cond_broadcast(&freed);
    pthread_mutex_unlock(&mutex);
}
