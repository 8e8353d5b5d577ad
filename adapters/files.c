/* Files under one folder. Every step down is taken from an open descriptor with O_NOFOLLOW, so not
 * even a link that appears during the run leads out of the root. */
#include "adapters/names/store.h"
#include "adapters/names/vital.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each level of a walk holds a descriptor. */
enum { DEPTH_LIMIT = 128 };

struct open_folder {
    DIR *folder;
    size_t path_size;
    bool empty;
};

struct files {
    struct named_store named;
    int root;
    struct values vital;
    struct arena arena;

    /* The walk in progress. A directory stream cannot be resumed, so it stays open. */
    const struct cursor *cursor;
    struct open_folder levels[DEPTH_LIMIT];
    size_t depth;
    struct buffer path;
};

static int open_child(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Opens the folder that holds the path's last segment, and points `leaf` at that segment. Cuts up
 * the path; gives -1 and errno on failure. */
static int open_parent(const struct files *files, char *path, const char **leaf)
{
    int folder = strchr(path, '/') ? files->root : open_child(files->root, ".");

    for (char *slash = NULL; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        *slash = '\0';
        const int child = open_child(folder, path);
        const int cause = errno;

        if (folder != files->root)
            close(folder);
        folder = child;
        errno = cause;
    }
    *leaf = path;
    return folder;
}

static const char *place_of(const struct store_config *config, struct arena *arena)
{
    const char *path = settings_text(&config->settings, "path");
    char *real = realpath(path, NULL);
    const char *place = arena_printf(arena, "%s/", real ? real : path);

    free(real);
    return place;
}

static bool open_root(struct named_store *store, const struct settings *settings, struct error *err)
{
    struct files *files = (struct files *)store;
    const struct store_config *config = store->store.config;
    const char *path = settings_text(settings, "path");

    files->vital = vital_find(config->catalog, place_of(config, &files->arena), &files->arena);
    files->root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return files->root >= 0
           || error_set(err, ERROR_PERMANENT, "could not open %s: %s", path, strerror(errno));
}

static bool is_dot(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool root_is_empty(const struct files *files)
{
    const int root = open_child(files->root, ".");
    DIR *folder = root < 0 ? NULL : memory_check(fdopendir(root));
    const struct dirent *child = NULL;

    while (folder && (child = readdir(folder)) && is_dot(child->d_name))
        child = NULL;
    if (folder)
        closedir(folder);
    return !child;
}

/* A missing folder is an error: an unmounted volume must not pass for an empty one. */
static bool inspect(struct named_store *store, const char *prefix, struct error *err)
{
    char *path = memory_check(strdup(prefix));
    const char *leaf = NULL;
    const int folder = open_parent((struct files *)store, path, &leaf);
    const bool ok =
        folder >= 0 && (store->access == ACCESS_READ || !faccessat(folder, ".", W_OK, AT_EACCESS));
    const int cause = errno;

    free(path);
    if (folder >= 0)
        close(folder);
    store->store.bare = root_is_empty((struct files *)store);
    if (ok)
        return true;
    if (cause == ELOOP || cause == ENOTDIR) {
        error_set(err, ERROR_PERMANENT, "its folder is a link or a file");
        return error_hint(err,
                          "Links are never followed. Make the real folder a store's \"path\".");
    }
    error_format(err, ERROR_PERMANENT, "could not %s its folder: %s",
                 folder < 0 ? "open" : "change", strerror(cause));
    err->denied = cause == EACCES || cause == EPERM;
    return false;
}

static void end_walk(struct files *files)
{
    while (files->depth)
        closedir(files->levels[--files->depth].folder);
    files->cursor = NULL;
    buffer_truncate(&files->path, 0);
}

static bool enter(struct files *files, int parent, const char *name, struct error *err)
{
    if (files->depth == DEPTH_LIMIT)
        return error_set(err, ERROR_PERMANENT, "folders are nested more than %d deep", DEPTH_LIMIT);
    const int folder = open_child(parent, name);
    if (folder < 0)
        return errno == ENOENT
               || error_set(err, ERROR_PERMANENT, "could not open a folder: %s", strerror(errno));
    files->levels[files->depth++] =
        (struct open_folder){memory_check(fdopendir(folder)), files->path.size, true};
    return true;
}

static struct span walk_path(const struct files *files)
{
    return (struct span){buffer_text(&files->path), files->path.size};
}

static void add_entry(const struct files *files, struct named_entry entry, struct arena *arena,
                      struct named_entries *page)
{
    entry.name = walk_path(files);
    entry.name.bytes = arena_copy(arena, entry.name.bytes, entry.name.size);
    entry.vital = vital_has(files->vital, entry.name.bytes);
    *ARENA_PUSH(arena, page->items, page->count) = entry;
}

static bool visit(struct files *files, const struct name_listing *listing, int parent,
                  const char *name, struct arena *arena, struct named_entries *page,
                  struct error *err)
{
    struct stat status;
    struct span key;

    buffer_puts(&files->path, name);
    if (!named_store_wants(&files->named, listing, walk_path(files)))
        return true;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT
               || error_set(err, ERROR_PERMANENT, "could not examine a file: %s", strerror(errno));
    if (!S_ISDIR(status.st_mode)) {
        add_entry(files,
                  (struct named_entry){.size = status.st_size, .link = S_ISLNK(status.st_mode)},
                  arena, page);
        return true;
    }
    buffer_putc(&files->path, '/');
    if (!listing->keys_only
        || !pattern_match(&files->named.patterns[listing->target->index], walk_path(files), &key))
        return enter(files, parent, name, err);
    add_entry(files, (struct named_entry){.container = true}, arena, page);
    return true;
}

static bool step(struct files *files, const struct name_listing *listing, struct arena *arena,
                 struct named_entries *page, struct error *err)
{
    struct open_folder *level = &files->levels[files->depth - 1];

    buffer_truncate(&files->path, level->path_size);
    errno = 0;
    const struct dirent *child = readdir(level->folder);
    if (!child && errno)
        return error_set(err, ERROR_PERMANENT, "could not read a folder: %s", strerror(errno));
    if (!child) {
        /* An empty folder counts as a row: its name alone tells of the subject. */
        files->depth--;
        if (files->path.size)
            add_entry(files, (struct named_entry){.container = !level->empty}, arena, page);
        closedir(level->folder);
        return true;
    }
    if (is_dot(child->d_name))
        return true;
    level->empty = false;
    return visit(files, listing, dirfd(level->folder), child->d_name, arena, page, err);
}

static bool is_missing(int cause)
{
    return cause == ENOENT || cause == ENAMETOOLONG;
}

static bool is_no_folder(int cause)
{
    return cause == ENOTDIR || cause == ELOOP;
}

/* A walk starts in the last folder that its prefix names. */
static bool begin_walk(struct files *files, const char *prefix, struct arena *arena,
                       struct error *err)
{
    char *path = arena_string(arena, prefix);
    const char *leaf = NULL;

    end_walk(files);
    const int folder = open_parent(files, path, &leaf);
    if (folder < 0)
        return is_missing(errno) || is_no_folder(errno)
               || error_set(err, ERROR_PERMANENT, "could not open a folder: %s", strerror(errno));
    buffer_add(&files->path, prefix, (size_t)(leaf - path));
    const bool ok = enter(files, folder, ".", err);
    close(folder);
    return ok;
}

static bool examine(struct named_store *store, const char *name, struct arena *arena,
                    struct named_entries *found, struct error *err)
{
    const char *leaf = NULL;
    const int folder = open_parent((struct files *)store, arena_string(arena, name), &leaf);
    struct stat status = {0};
    const int cause =
        folder >= 0 && fstatat(folder, leaf, &status, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;

    if (folder >= 0)
        close(folder);
    if (cause && !is_no_folder(cause))
        return is_missing(cause)
               || error_set(err, ERROR_PERMANENT, "could not examine a file: %s", strerror(cause));
    const char *whole = arena_printf(arena, "%s%s", name, S_ISDIR(status.st_mode) ? "/" : "");
    *ARENA_PUSH(arena, found->items, found->count) =
        (struct named_entry){.name = {whole, strlen(whole)},
                             .size = status.st_size,
                             .container = S_ISDIR(status.st_mode),
                             .vital = vital_has(((struct files *)store)->vital, whole),
                             .link = cause || S_ISLNK(status.st_mode)};
    return true;
}

static bool list(struct named_store *store, const struct name_listing *listing,
                 struct cursor *cursor, struct arena *arena, struct named_entries *page,
                 struct error *err)
{
    struct files *files = (struct files *)store;
    const size_t page_size = store->store.config->catalog->page_size;
    bool ok = true;

    *page = (struct named_entries){0};
    if (!cursor->position.size) {
        ok = begin_walk(files, listing->prefix, arena, err);
    } else if (files->cursor != cursor) {
        return error_set(err, ERROR_PERMANENT, "the walk through the folders was interrupted");
    }
    while (ok && files->depth && page->count < page_size)
        ok = step(files, listing, arena, page, err);
    if (!ok) {
        end_walk(files);
        return false;
    }
    if (!cursor->position.size)
        buffer_puts(&cursor->position, "begun");
    files->cursor = cursor;
    cursor->finished = !files->depth;
    return true;
}

/* Gives 0 or the reason why the entry stays. */
static int remove_entry(const struct files *files, const struct named_entry *entry)
{
    const bool is_folder = entry->name.bytes[entry->name.size - 1] == '/';
    char *path = memory_check(strndup(entry->name.bytes, entry->name.size - is_folder));
    const char *leaf = NULL;
    const int parent = open_parent(files, path, &leaf);
    const int cause =
        parent >= 0 && unlinkat(parent, leaf, is_folder ? AT_REMOVEDIR : 0) == 0 ? 0 : errno;

    if (parent >= 0)
        close(parent);
    free(path);
    /* What keeps a folder from being empty was refused itself, or is found by the verification. */
    return cause == ENOENT || cause == ENOTEMPTY ? 0 : cause;
}

static bool remove_entries(struct named_store *store, struct named_entries entries,
                           struct error *err)
{
    (void)err;
    for (size_t i = 0; i < entries.count; i++) {
        const int cause = remove_entry((struct files *)store, &entries.items[i]);

        if (cause)
            named_store_refused(store, strerror(cause));
    }
    return true;
}

static bool describe(struct named_store *store, const struct named_entry *entry, cJSON *row,
                     struct error *err)
{
    (void)store;
    (void)err;
    json_add_integer(row, "bytes", entry->size);
    if (entry->link)
        cJSON_AddTrueToObject(row, "link");
    return true;
}

static void close_files(struct named_store *store)
{
    struct files *files = (struct files *)store;

    end_walk(files);
    buffer_free(&files->path);
    arena_free(&files->arena);
    if (files->root >= 0)
        close(files->root);
    free(files);
}

static bool check_store(const struct store_config *config, struct error *err)
{
    return named_store_check(config, PATTERN_PATH, place_of, err);
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    static const struct name_operations operations = {
        .open = open_root,
        .inspect = inspect,
        .list = list,
        .examine = examine,
        .remove = remove_entries,
        .describe = describe,
        .close = close_files,
        .grammar = PATTERN_PATH,
    };

    return named_store_open(sizeof(struct files), &operations, config, access, store, err);
}

static const struct setting connection[] = {
    {.name = "path", .type = SETTING_PATH, .required = true},
    {0},
};

const struct driver files_driver = {
    .type = "files",
    .connection = connection,
    .target_settings = pattern_settings,
    .target_name = "pattern",
    .separator = '/',
    .check_store = check_store,
    .open_store = open_store,
};
