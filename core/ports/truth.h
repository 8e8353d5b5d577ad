/* The table of the living. One thread uses a handle at a time. A truth only reports what it holds,
 * and fails unless the reply was whole; absence.h judges. ERROR_BLOCKED means that it cannot be
 * trusted at all. Errors give the cause; the core names the truth. See driver.h for retries. */
#pragma once

#include "core/ports/store.h"

/* Whether the column could hold one uuid or integer in several spellings. */
enum truth_spelling { SPELLING_UNKNOWN, SPELLING_FIXED, SPELLING_FREE };

struct truth_answer {
    struct values held;    /* as the truth spells them */
    const bool *undecided; /* for each: its condition of being alive is NULL; may be NULL itself */
    bool refused;          /* no answer: the column's type cannot take one of the values */
};

struct truth_operations {
    /* A few dozen living keys as stored, or all if there are fewer, in `arena`. */
    bool (*sample)(struct truth *truth, struct arena *arena, struct values *living,
                   struct error *err);

    /* The stored values that equal any of `asked`, by the column's own idea of equality, from one
     * whole reply. ERROR_TOO_LARGE asks for fewer at a time. */
    bool (*ask)(struct truth *truth, struct values asked, struct arena *arena,
                struct truth_answer *answer, struct error *err);

    /* The share of `budget` that one value takes. NULL if each takes 1. */
    size_t (*cost)(const struct truth *truth, struct value value);

    /* The next page of all keys that are not absent. NULL if the truth cannot be listed. */
    bool (*list)(struct truth *truth, struct cursor *cursor, struct arena *arena,
                 struct values *page, struct error *err);

    void (*close)(struct truth *truth);
};

enum truth_part { TRUTH_ADDRESS, TRUTH_TABLE, TRUTH_FILTER, TRUTH_PARTS };

/* Which truth it is, without credentials. */
struct truth_identity {
    const char *whole;              /* ledgers hold its hash, so its form must not change */
    const char *parts[TRUTH_PARTS]; /* only to say what has changed; NULL counts as empty */
};

/* The first member of each adapter's own struct. */
struct truth {
    const struct truth_operations *operations;
    struct truth_identity identity; /* set by opening */
    size_t budget;                  /* for one ask() */
    size_t concurrency;             /* how many handles are worth using at once */
    bool reuses_keys;               /* its engine may give a deleted account's key to a new one */
    bool may_collate;               /* it may take texts for equal that do not even look alike */
    enum truth_spelling spelling;   /* may be set as late as sample() */
};
