/* What a system of names gives the store that is built on it. */
#pragma once

#include "core/ports/pattern.h"
#include "core/ports/store.h"

/* One thing that a system holds. */
struct named_entry {
    struct span name;    /* a folder's ends in a slash */
    const char *version; /* NULL where the system keeps none */
    int64_t size;        /* in bytes, where the listing tells */
    bool container;      /* a folder with entries, listed after them: removed, but no row */
    bool vital;          /* a file that the catalog itself names, which no value may take */
    bool link;           /* stands for a file or a folder alike */
};

struct named_entries {
    struct named_entry *items;
    size_t count;
};

/* Which names to list. A system may give more: all but `prefix` only save it work. */
struct name_listing {
    const char *prefix;
    const struct target *target; /* NULL if every name under the prefix is wanted */
    const struct batch *batch;   /* NULL if any subject's are */
    bool keys_only;              /* one name for each key will do */
};

struct named_store;

struct name_operations {
    /* The rest of opening. close() follows even a failure. */
    bool (*open)(struct named_store *store, const struct settings *settings, struct error *err);
    bool (*inspect)(struct named_store *store, const char *prefix, struct error *err);

    /* The next page, in `arena`. A handle follows one cursor at a time. */
    bool (*list)(struct named_store *store, const struct name_listing *listing,
                 struct cursor *cursor, struct arena *arena, struct named_entries *page,
                 struct error *err);

    /* For a tree of folders; else NULL. The entry of that name, if any, in `arena`. A folder is a
     * container, and a name that leads through anything but folders is a link. */
    bool (*examine)(struct named_store *store, const char *name, struct arena *arena,
                    struct named_entries *found, struct error *err);

    /* Removes listed entries in order; one that is gone already is no error. Whatever the system
     * refuses to let go is passed to named_store_refused(), and the rest goes on. */
    bool (*remove)(struct named_store *store, struct named_entries entries, struct error *err);

    /* Adds what an export should show of the entry, beside its name. */
    bool (*describe)(struct named_store *store, const struct named_entry *entry, cJSON *row,
                     struct error *err);
    void (*close)(struct named_store *store);

    enum pattern_grammar grammar;
    bool repeats; /* a listing may give a name twice */
    bool seeks;   /* a listing costs no more than the names under its prefix */
};

/* The first member of each system's own struct. */
struct named_store {
    struct store store;
    const struct name_operations *system;
    enum access access;
    struct pattern *patterns; /* by target index; a follower has none */
    size_t *known_pages;      /* by target index: its listing is at least this long */
    int64_t refused;
    char refusal[128];
};

/* Text as a JSON string, and other bytes as {"hex": ...}. */
cJSON *named_store_json(struct span bytes);
