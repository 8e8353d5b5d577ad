/* Preloaded into the program, this numbers its outside calls and spoils one.
 *
 * FAULT_CALLS   the calls that count, such as " send write "
 * FAULT_START   if set, the count starts with a call to this place, such as "./app.db"
 * FAULT_POINT   the number of the one to spoil, from 1
 * FAULT_KIND    fail, outage, full, lose, refuse or kill; see tests/support/faults.py
 * FAULT_FOLDER  only files below it count
 * FAULT_SPARED  if set, calls to places that start with this do not count
 * FAULT_LOG     takes a line for each call that counts
 *
 * Pauses between retries and flushes to disk take no time here. */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE // NOLINT

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libpq-fe.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Declares `real`, the function that the one of this name hides. */
#define REAL(name)                 \
    __typeof__(name) *real = NULL; \
    *(void **)&real = dlsym(RTLD_NEXT, #name)

enum { REPLY_WAIT_MS = 20000 };

/* A server's port, a store's folder, or a database's path without the suffix of its journal. */
struct place {
    char text[PATH_MAX];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long calls;
static bool struck;
static struct place struck_place;
static atomic_long skipped_ms;

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

static bool kind_is(const char *kind)
{
    return strcmp(setting("FAULT_KIND"), kind) == 0;
}

static bool counts(const char *call)
{
    char word[32];

    snprintf(word, sizeof word, " %s ", call);
    return strstr(setting("FAULT_CALLS"), word) != NULL;
}

static bool is_spared(const struct place *place)
{
    const char *spared = setting("FAULT_SPARED");

    return *spared && strncmp(place->text, spared, strlen(spared)) == 0;
}

static void log_call(const char *call, const struct place *place)
{
    FILE *log = fopen(setting("FAULT_LOG"), "ae");

    if (!log)
        abort();
    fprintf(log, "%s %s\n", call, place->text);
    fclose(log);
}

/* Of a row of reads or writes to one file, the first and the second stand for all. */
static bool is_monotonous(const char *call, const struct place *place)
{
    static _Thread_local struct place last_place;
    static _Thread_local const char *last_call = "";
    static _Thread_local int repeats;

    repeats =
        strcmp(call, last_call) == 0 && strcmp(place->text, last_place.text) == 0 ? repeats + 1 : 0;
    last_call = call;
    last_place = *place;
    return repeats >= 2 && (strcmp(call, "read") == 0 || strcmp(call, "write") == 0);
}

static bool spoils(const char *call, struct place place)
{
    if (!place.text[0])
        return false;
    bool numbered = !is_monotonous(call, &place);
    if (!counts(call) || is_spared(&place))
        return false;
    pthread_mutex_lock(&mutex);
    numbered &=
        calls || !*setting("FAULT_START") || strcmp(place.text, setting("FAULT_START")) == 0;
    if (numbered)
        log_call(call, &place);
    char *suffix = strstr(place.text, ".db-");
    if (suffix)
        suffix[strlen(".db")] = '\0';
    bool spoilt = numbered && ++calls == strtol(setting("FAULT_POINT"), NULL, 10);
    if (spoilt && kind_is("kill"))
        kill(getpid(), SIGKILL);
    if (spoilt) {
        struck = true;
        struck_place = place;
    } else if (struck) {
        spoilt =
            kind_is("full") || (kind_is("outage") && strcmp(place.text, struck_place.text) == 0);
    }
    pthread_mutex_unlock(&mutex);
    return spoilt;
}

static struct place of_path(const char *path)
{
    const char *folder = setting("FAULT_FOLDER");
    struct place place = {""};

    if (path && strncmp(path, folder, strlen(folder)) == 0)
        snprintf(place.text, sizeof place.text, ".%s", path + strlen(folder));
    return place;
}

static struct place of_file(int descriptor)
{
    char name[32];
    char path[PATH_MAX] = "";

    snprintf(name, sizeof name, "/proc/self/fd/%d", descriptor);
    return of_path(readlink(name, path, sizeof path - 1) > 0 ? path : NULL);
}

/* The folder directly below FAULT_FOLDER that the descriptor is, or is in. */
static struct place of_folder(int descriptor)
{
    struct place place = of_file(descriptor);

    if (strncmp(place.text, "./", strlen("./")) == 0)
        *strchrnul(place.text + strlen("./"), '/') = '\0';
    return place;
}

static struct place of_address(const struct sockaddr_in *address)
{
    struct place place = {""};

    if (address->sin_family == AF_INET)
        snprintf(place.text, sizeof place.text, "port %d", ntohs(address->sin_port));
    return place;
}

static struct place of_socket(int descriptor)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;

    getpeername(descriptor, (__SOCKADDR_ARG){.__sockaddr_in__ = &address}, &size);
    return of_address(&address);
}

static int failure(int cause)
{
    errno = kind_is("full") ? ENOSPC : cause;
    return -1;
}

int open64(const char *file, int oflag, ...)
{
    REAL(open64);
    va_list rest;

    va_start(rest, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return spoils("open", of_path(file)) ? failure(EIO) : real(file, oflag, mode);
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    REAL(pread64);
    return spoils("read", of_file(fd)) ? failure(EIO) : real(fd, buf, nbytes, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    REAL(pwrite64);
    return spoils("write", of_file(fd)) ? failure(EIO) : real(fd, buf, n, offset);
}

int ftruncate64(int fd, off64_t length)
{
    REAL(ftruncate64);
    return spoils("truncate", of_file(fd)) ? failure(EIO) : real(fd, length);
}

int fsync(int fd)
{
    return spoils("sync", of_file(fd)) ? failure(EIO) : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

int link(const char *from, const char *to)
{
    REAL(link);
    return spoils("link", of_path(to)) ? failure(EIO) : real(from, to);
}

/* Removing its journal is how SQLite commits. */
int unlink(const char *name)
{
    REAL(unlink);
    if (!spoils("unlink", of_path(name)))
        return real(name);
    if (kind_is("lose"))
        real(name);
    return failure(EIO);
}

int openat64(int fd, const char *file, int oflag, ...)
{
    REAL(openat64);
    va_list rest;

    va_start(rest, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return spoils("enter", of_folder(fd)) ? failure(EIO) : real(fd, file, oflag, mode);
}

int fstatat64(int fd, const char *file, struct stat64 *buf, int flag)
{
    REAL(fstatat64);
    return spoils("examine", of_folder(fd)) ? failure(EIO) : real(fd, file, buf, flag);
}

struct dirent64 *readdir64(DIR *dirp)
{
    REAL(readdir64);
    const int before = errno;
    const bool spoilt = spoils("list", of_folder(dirfd(dirp)));

    errno = spoilt ? EIO : before;
    return spoilt ? NULL : real(dirp);
}

int scandir64(const char *dir, struct dirent64 ***namelist,
              int (*selector)(const struct dirent64 *),
              int (*cmp)(const struct dirent64 **, const struct dirent64 **))
{
    REAL(scandir64);
    return spoils("list", of_path(dir)) ? failure(EIO) : real(dir, namelist, selector, cmp);
}

int unlinkat(int fd, const char *name, int flag)
{
    REAL(unlinkat);
    if (!spoils("remove", of_folder(fd)))
        return real(fd, name, flag);
    if (kind_is("lose"))
        real(fd, name, flag);
    return failure(EIO);
}

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    REAL(connect);
    return spoils("connect", of_address(addr.__sockaddr_in__)) ? failure(ECONNREFUSED)
                                                               : real(fd, addr, len);
}

static void lose_reply(int descriptor)
{
    char reply[4096];

    poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, REPLY_WAIT_MS);
    shutdown(descriptor, SHUT_RDWR);
    while (recv(descriptor, reply, sizeof reply, MSG_DONTWAIT) > 0)
        continue;
}

/* A "request" is one over HTTP. A "commit" is PostgreSQL's, after a transaction that may write. */
static const char *name_message(const char *bytes, size_t size)
{
    const bool http = memmem(bytes, size, " HTTP/1.1\r\n", strlen(" HTTP/1.1\r\n")) != NULL;
    const bool commits = memmem(bytes, size, "COMMIT", sizeof "COMMIT")
                         && !memmem(bytes, size, "READ ONLY", strlen("READ ONLY"));

    if (http)
        return "request";
    return commits ? "commit" : "send";
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    REAL(send);
    if (!n || !spoils(name_message(buf, n), of_socket(fd)))
        return real(fd, buf, n, flags);
    if (kind_is("lose")) {
        const ssize_t sent = real(fd, buf, n, flags);

        lose_reply(fd);
        return sent;
    }
    if (kind_is("refuse")) {
        char *astray = memcpy(malloc(n), buf, n);

        strchr(astray, '/')[1] = '_';
        const ssize_t sent = real(fd, astray, n, flags);
        free(astray);
        return sent;
    }
    shutdown(fd, SHUT_RDWR);
    return failure(ECONNRESET);
}

static const char refused_statement[] = "SELECT * FROM refused_by_the_test";

static bool frames_transaction(const char *statement)
{
    return strncmp(statement, "BEGIN", strlen("BEGIN")) == 0 || strcmp(statement, "COMMIT") == 0
           || strstr(statement, "set_config");
}

int PQsendQueryParams(PGconn *conn, const char *command, int nParams, const Oid *paramTypes,
                      const char *const *paramValues, const int *paramLengths,
                      const int *paramFormats, int resultFormat)
{
    REAL(PQsendQueryParams);
    if (!frames_transaction(command) && spoils("postgres", of_socket(PQsocket(conn))))
        return real(conn, refused_statement, 0, NULL, NULL, NULL, NULL, resultFormat);
    return real(conn, command, nParams, paramTypes, paramValues, paramLengths, paramFormats,
                resultFormat);
}

int sqlite3_prepare_v2(sqlite3 *db, const char *zSql, int nByte, sqlite3_stmt **ppStmt,
                       const char **pzTail)
{
    REAL(sqlite3_prepare_v2);
    if (*zSql && spoils("sqlite", of_path(sqlite3_db_filename(db, "main"))))
        return real(db, refused_statement, -1, ppStmt, pzTail);
    return real(db, zSql, nByte, ppStmt, pzTail);
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    REAL(poll);
    if (fds)
        return real(fds, nfds, timeout);
    skipped_ms += timeout;
    return 0;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    REAL(clock_gettime);
    const int result = real(clock_id, tp);

    if (clock_id == CLOCK_MONOTONIC) {
        const long nanoseconds = tp->tv_nsec + skipped_ms * 1000000;

        tp->tv_sec += nanoseconds / 1000000000;
        tp->tv_nsec = nanoseconds % 1000000000;
    }
    return result;
}
