/* The ledger in a SQLite file, with two files beside it: PATH.secret, and PATH.lock, in which each
 * holder of a lease locks one byte. The kernel frees that byte when the holder dies. */
#include "adapters/sql/ledger_private.h"
#include "adapters/sqlite/sqlite.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "embedded_sql.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { OWNER_ONLY = 0600, SECRET_LIMIT = 4096 };

static const char *path_with(const struct sql_ledger *ledger, const char *suffix,
                             struct arena *arena)
{
    return arena_printf(arena, "%s%s", settings_text(ledger->settings, "path"), suffix);
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* SQLite would let everyone read it, and an open request holds a key. */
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
    struct arena arena = {0};
    const char *path = path_with(ledger, ".lock", &arena);
    const struct flock lock = byte_of(holder, F_RDLCK);

    if (ledger->lock_file < 0)
        ledger->lock_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, OWNER_ONLY);
    const bool locked = ledger->lock_file >= 0 && fcntl(ledger->lock_file, F_SETLK, &lock) == 0;
    if (!locked)
        error_set(err, ERROR_PERMANENT, "could not lock the ledger's file \"%s\": %s", path,
                  strerror(errno));
    arena_free(&arena);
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

bool sqlite_ledger_open(const struct settings *settings, enum access access, struct ledger **ledger,
                        struct error *err)
{
    static const struct ledger_engine engine = {
        .connect = connect_file,
        .exists = sql_ledger_sqlite_exists,
        .show_alive = show_alive,
        .has_died = has_died,
        .own_secret = own_secret,
    };

    return ledger_open(&engine, settings, access, ledger, err);
}
