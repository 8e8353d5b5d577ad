/* Turns many like SQLite files, or like schemas of one database, into a template. */
#pragma once

#include "cli/init/address.h"

struct template_search {
    struct address *stores; /* grown by ARENA_PUSH */
    size_t count;
    const struct address *truth;
    const char *truth_schema; /* if the user named one */
    struct arena *arena;

    /* Reads a catalog whose only store is that address. */
    bool (*load)(void *context, const struct address *store, struct catalog *catalog,
                 struct error *err);
    void *context;
};

/* Replaces like files by their template, and adds one for like schemas. A pattern is used only if
 * it matches nothing else. */
bool templates_find(struct template_search *search, struct error *err);
