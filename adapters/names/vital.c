#include "adapters/names/vital.h"

#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void note(struct values *found, const char *path, const char *root, struct arena *arena)
{
    if (!path)
        return;
    /* Neither a template nor a ledger that is yet to be made has a real path, but its folder has.
     */
    size_t size = strcspn(path, "*");
    while (size && path[size - 1] != '/')
        size--;
    char *folder = realpath(size ? arena_copy(arena, path, size) : ".", NULL);
    const char *pattern = folder ? arena_printf(arena, "%s/%s*", folder, path + size) : "";

    if (text_starts(pattern, root))
        *ARENA_PUSH(arena, found->items, found->count) = value_text(pattern + strlen(root));
    free(folder);
}

struct values vital_find(const struct catalog *catalog, const char *root, struct arena *arena)
{
    struct values found = {0};

    note(&found, catalog->path, root, arena);
    note(&found, settings_text(&catalog->ledger, "path"), root, arena);
    for (size_t i = 0; i < catalog->kind_count; i++)
        note(&found, settings_text(&catalog->kinds[i].truth, "path"), root, arena);
    for (size_t i = 0; i < catalog->store_count; i++) {
        const struct store_config *store = &catalog->stores[i];

        if (store->driver->has_tables)
            note(&found, settings_text(&store->settings, store->is_template ? "paths" : "path"),
                 root, arena);
    }
    return found;
}

bool vital_has(struct values patterns, const char *name)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i].bytes, name, FNM_PATHNAME | FNM_NOESCAPE) == 0)
            return true;
    return false;
}
