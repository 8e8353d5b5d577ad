/* The ledger in a SQLite file, with files beside it: PATH.secret; PATH.cancelled, with a line for
 * each cancellation; and PATH.lock, in which each holder of a lease locks one byte. The kernel
 * frees that byte when the holder dies. */
#include "adapters/sql/ledger.h"
#include "adapters/sqlite/sqlite.h"
#include "base/file.h"
#include "base/text.h"
#include "embedded_sql.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OWNER_ONLY = 0600, SECRET_LIMIT = 4096, CANCELLED_LIMIT = 1 << 28 };

static const char *path_with(const struct sql_ledger *ledger, const char *suffix,
                             struct arena *arena)
{
    return arena_printf(arena, "%s%s", settings_text(ledger->settings, "path"), suffix);
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* SQLite would let everyone read it. */
static bool create_private(const char *path, struct error *err)
{
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, OWNER_ONLY);

    if (descriptor >= 0) {
        close(descriptor);
    } else if (errno != EEXIST) {
        error_set(err, ERROR_PERMANENT, "\"%s\": %s", path, strerror(errno));
        return error_hint(err, "Its folder must exist, and this user be able to write there.");
    }
    return true;
}

static bool connect_file(struct sql_ledger *ledger, enum access access, struct error *err)
{
    const char *path = settings_text(ledger->settings, "path");

    if (is_missing(path)) {
        if (access == ACCESS_READ)
            return true;
        if (!create_private(path, err))
            return false;
    }
    return sqlite_connect(ledger->settings, access, &ledger->connection, err);
}

static struct flock byte_of(const char *holder, short type)
{
    const struct hash hash = hash_sha256(holder, strlen(holder));
    uint32_t place = 0;

    memcpy(&place, hash.bytes, sizeof place);
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = place / 4, .l_len = 1};
}

static bool show_alive(struct sql_ledger *ledger, const char *holder, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *path = path_with(ledger, ".lock", &arena);
    const struct flock lock = byte_of(holder, F_RDLCK);

    if (ledger->lock_file < 0)
        ledger->lock_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, OWNER_ONLY);
    const bool locked = ledger->lock_file >= 0 && fcntl(ledger->lock_file, F_SETLK, &lock) == 0;
    if (!locked)
        error_set(err, ERROR_PERMANENT, "could not lock the ledger's file \"%s\": %s", path,
                  strerror(errno));
    return locked;
}

static bool has_died(const struct sql_ledger *ledger, const char *holder)
{
    struct flock lock = byte_of(holder, F_WRLCK);

    return fcntl(ledger->lock_file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static bool make_secret(const char *path, struct arena *arena, struct error *err)
{
    struct hash random;

    hash_random(&random, sizeof random);
    return file_publish(path, arena_printf(arena, "%s\n", hash_to_text(&random).text), OWNER_ONLY,
                        FILE_KEEP_EXISTING, err);
}

static bool own_secret(struct ledger *ledger, bool create, struct arena *arena, const char **secret,
                       struct error *err)
{
    const char *path = path_with((struct sql_ledger *)ledger, ".secret", arena);
    const bool missing = is_missing(path);
    char *text = NULL;
    size_t size = 0;

    *secret = NULL;
    if (missing && !create)
        return true;
    if (missing && !make_secret(path, arena, err))
        return error_context(err, "could not write the ledger's secret \"%s\"", path);
    if (!file_read(arena, path, SECRET_LIMIT, &text, &size, err)) {
        err->kind = ERROR_USAGE;
        return error_context(err, "could not read the ledger's secret \"%s\"", path);
    }

    const char *start = text;
    text_trim(&start, &size);
    if (!size)
        return error_set(err, ERROR_USAGE, "the ledger's secret \"%s\" is empty", path);
    *secret = arena_copy(arena, start, size);
    return true;
}

/* A line is this, and the version that cancelled the request. */
static const char *line_start(const struct request *request, struct arena *arena)
{
    return arena_printf(arena, "\n%s %" PRId64 " ", request->id, request->accepted_at);
}

/* The file is as open as the ledger, which other users may have been given. */
static bool note_cancelled(struct ledger *base, const struct request *request, struct error *err)
{
    const struct sql_ledger *ledger = (struct sql_ledger *)base;
    SCOPED(arena) arena = {0};
    const char *path = path_with(ledger, ".cancelled", &arena);
    const bool creates = is_missing(path);
    const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, OWNER_ONLY);
    struct stat status;
    const bool written =
        file >= 0
        && (!creates
            || (stat(path_with(ledger, "", &arena), &status) == 0
                && fchmod(file, status.st_mode & (S_IRWXU | S_IRWXG)) == 0))
        && dprintf(file, "%s%" PRId64, line_start(request, &arena), request->version) > 0
        && fsync(file) == 0;

    if (!written)
        error_format(err, ERROR_PERMANENT,
                     "the request is cancelled, but \"%s\" could not be written: %s", path,
                     strerror(errno));
    if (file >= 0)
        close(file);
    return written;
}

static bool were_cancelled(struct ledger *ledger, struct requests requests, bool *cancelled,
                           struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *path = path_with((struct sql_ledger *)ledger, ".cancelled", &arena);
    char *text = NULL;
    size_t size = 0;
    const bool read = is_missing(path)
                      || file_read(&arena, path, CANCELLED_LIMIT, &text, &size, err)
                      || error_context(err, "could not read \"%s\"", path);

    for (size_t i = 0; read && text && i < requests.count; i++) {
        const struct request *request = &requests.items[i];
        const char *start = line_start(request, &arena);

        for (const char *at = text; request->key && (at = strstr(at, start)); at++)
            cancelled[i] |= strtoll(at + strlen(start), NULL, 10) > request->version;
    }
    return read;
}

static bool wipe_copies(struct sql_ledger *ledger, struct error *err)
{
    struct ledger_transaction transaction = {0};

    ledger_add_script(&transaction, sql_ledger_sqlite_rebuild_copies);
    bool wiped = ledger_commit(ledger, &transaction, err);
    arena_free(&transaction.arena);
    pthread_mutex_lock(&ledger->mutex);
    wiped = wiped && sqlite_wipe(ledger->connection, false, err);
    pthread_mutex_unlock(&ledger->mutex);
    return wiped;
}

static void provide(struct ledger_operations *operations)
{
    operations->own_secret = own_secret;
    operations->note_cancelled = note_cancelled;
    operations->were_cancelled = were_cancelled;
}

bool sqlite_ledger_open(const struct settings *settings, enum access access, struct ledger **ledger,
                        struct error *err)
{
    static const struct ledger_engine engine = {
        .connect = connect_file,
        .exists = sql_ledger_sqlite_exists,
        .wipe_copies = wipe_copies,
        .show_alive = show_alive,
        .has_died = has_died,
        .provide = provide,
    };

    return ledger_open(&engine, settings, access, ledger, err);
}
