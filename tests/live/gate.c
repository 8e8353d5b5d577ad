/* Preloaded into the program, this stops it before each call to a database until a test lets it go
 * on. It sends "CONNECTION<tab>STATEMENT" as a line to the socket GATE, and waits for a byte. */
#define _GNU_SOURCE // NOLINT

#include <curl/curl.h>
#include <dlfcn.h>
#include <libpq-fe.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define REAL(name)                 \
    __typeof__(name) *real = NULL; \
    *(void **)&real = dlsym(RTLD_NEXT, #name)

static void pass(const void *connection, const char *statement)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int gate = -1;
    char byte = 0;

    if (!*statement)
        return;
    pthread_mutex_lock(&mutex);
    if (gate < 0) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};

        /* After a NUL, so that the name is no file. */
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", getenv("GATE"));
        gate = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(gate, (struct sockaddr *)&address, sizeof address) != 0)
            abort();
    }
    dprintf(gate, "%p\t%.*s\n", connection, (int)strcspn(statement, "\n"), statement);
    if (read(gate, &byte, 1) != 1)
        _exit(1);
    pthread_mutex_unlock(&mutex);
}

int sqlite3_prepare_v2(sqlite3 *db, const char *zSql, int nByte, sqlite3_stmt **ppStmt,
                       const char **pzTail)
{
    REAL(sqlite3_prepare_v2);
    Dl_info caller;

    /* SQLite's calls to itself come while it holds locks. */
    if (dladdr(__builtin_return_address(0), &caller) && !strstr(caller.dli_fname, "libsqlite3"))
        pass(db, zSql);
    return real(db, zSql, nByte, ppStmt, pzTail);
}

int sqlite3_exec(sqlite3 *db, const char *sql, int (*callback)(void *, int, char **, char **),
                 void *context, char **errmsg)
{
    REAL(sqlite3_exec);

    if (strstr("BEGIN IMMEDIATE COMMIT ROLLBACK", sql))
        pass(db, sql);
    return real(db, sql, callback, context, errmsg);
}

int sqlite3_sleep(int ms)
{
    REAL(sqlite3_sleep);

    pass(NULL, "WAIT");
    return real(ms);
}

int PQsendQueryParams(PGconn *conn, const char *command, int nParams, const Oid *paramTypes,
                      const char *const *paramValues, const int *paramLengths,
                      const int *paramFormats, int resultFormat)
{
    REAL(PQsendQueryParams);

    pass(conn, command);
    return real(conn, command, nParams, paramTypes, paramValues, paramLengths, paramFormats,
                resultFormat);
}

CURLcode curl_easy_perform(CURL *curl)
{
    REAL(curl_easy_perform);

    pass(curl, "HTTP");
    return real(curl);
}
