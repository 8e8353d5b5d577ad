/* glob() would pass over a folder that it may not enter, and with it over a tenant. */
#include "adapters/sqlite/sqlite.h"

#include "base/text.h"
#include "core/ports/instances.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct file_search {
    const char *folder; /* the catalog's */
    struct set files;   /* by device and inode */
    struct instance_names *names;
    struct arena *arena;
};

static const char *path_of(const struct file_search *search, const char *name, struct arena *arena)
{
    return *name == '/' ? name : arena_printf(arena, "%s/%s", search->folder, name);
}

static bool is_first_sight(struct file_search *search, const struct stat *status)
{
    const uint64_t identity[] = {status->st_dev, status->st_ino};
    const size_t before = search->files.count;

    return set_add(&search->files, identity, sizeof identity) == before;
}

static bool is_companion(const char *name)
{
    static const char *const endings[] = {"-wal", "-shm", "-journal", NULL};
    const char *ending = strrchr(name, '-');

    return ending && text_index(endings, ending) >= 0;
}

/* What cannot be examined is listed, so that its own turn names it. */
static void add_file(struct file_search *search, const char *name, bool behind_broken_link)
{
    const char *kept = arena_string(search->arena, name);
    const char *path = path_of(search, kept, search->arena);
    struct stat status;

    if (is_companion(name)
        || (!behind_broken_link && lstat(path, &status) != 0
            && (errno == ENOENT || errno == ENOTDIR)))
        return;
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && is_first_sight(search, &status)))
        *ARENA_PUSH(search->arena, search->names->items, search->names->count) =
            (struct instance_name){kept, path};
}

/* `done` is the part of a name that has matched, and `rest` the remainder of the template. */
static bool expand(struct file_search *search, const char *done, const char *rest, bool outermost,
                   struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *segment = strchr(rest, '*');
    struct dirent **entries = NULL;
    bool ok = true;

    const bool broken = !outermost && stat(path_of(search, done, &arena), &(struct stat){0}) != 0;
    if (!segment || broken) {
        add_file(search, arena_printf(&arena, "%s%s", done, rest), broken);
        return true;
    }
    while (segment > rest && segment[-1] != '/')
        segment--;
    const char *folder = arena_printf(&arena, "%s%.*s", done, (int)(segment - rest), rest);
    const char *template = arena_copy(&arena, segment, strcspn(segment, "/"));
    const int count = scandir(path_of(search, folder, &arena), &entries, NULL, alphasort);
    if (count < 0)
        return (!outermost && (errno == ENOENT || errno == ENOTDIR))
               || error_set(err, ERROR_BUSY, "could not list \"%s\": %s", *folder ? folder : ".",
                            strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (ok && !text_equal(name, ".") && !text_equal(name, "..")
            && instance_name_fits(template, name))
            ok = expand(search, arena_printf(&arena, "%s%s", folder, name),
                        segment + strlen(template), false, err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool sqlite_list_files(const struct store_config *config, struct arena *arena,
                       struct instance_names *names, struct error *err)
{
    static const char *const ledger_files[] = {"", ".secret", ".cancelled", ".lock"};
    struct file_search search = {config->settings.folder, .names = names, .arena = arena};
    const char *ledger = settings_text(&config->catalog->ledger, "path");
    struct stat status;

    for (size_t i = 0; ledger && i < LENGTH(ledger_files); i++)
        if (stat(arena_printf(arena, "%s%s", ledger, ledger_files[i]), &status) == 0)
            is_first_sight(&search, &status);
    const bool ok = expand(&search, "", settings_text(&config->settings, "paths"), true, err);
    set_free(&search.files);
    return ok;
}
