/* Subjects that are erased together in one store, and what was counted for them. */
#pragma once

#include "core/ports/followed.h"

struct subject {
    const struct subject_kind *kind;
    struct key key;
};

/* From the names that the ledger keeps; it borrows the key, which may be NULL. False if the catalog
 * has no such kind, or the key does not fit it. */
bool subject_from_text(const struct catalog *catalog, const char *kind, const char *key,
                       struct subject *subject);

/* Sets of subjects of any kinds, numbered as `struct set` numbers its members. */
size_t subject_index_add(struct set *set, const struct subject *subject);
bool subject_index_find(const struct set *set, const struct subject *subject, size_t *number);

/* One way in which a subject's key may be stored. */
struct spelling {
    struct value value;
    size_t subject; /* its place in the batch */
};

struct spellings {
    const struct spelling *items;
    size_t count;
};

/* A list that grows in an arena. */
struct spelling_list {
    struct spelling *items;
    size_t count;
};

/* Adds the ways in which a column may hold a followed value: as text, as a blob if `blobs`, and as
 * the number or the uuid that it is. */
void spelling_list_add(struct spelling_list *list, struct span value, bool blobs, size_t place,
                       struct arena *arena);

/* What is known of the way that one target spells its keys. */
struct spelling_hints {
    unsigned forms; /* FORM_BIT of each usual form to try; 0 for all */
    struct values unusual;
};

/* Which of its subjects' rows a plan is about. The last two are for one subject, in an `atomic`
 * store, and need no memory by the row. */
enum extent {
    EXTENT_WHOLE,
    EXTENT_SURVEY, /* all, but only to judge and count them */
    EXTENT_PIECE,  /* some that can go first, up to `most_rows` of each table */
};

/* By so much a piece is widened if it cannot go by itself. */
enum { PIECE_GROWTH = 4 };

struct batch {
    const struct store_config *config;
    const struct subject *subjects;
    size_t count;
    /* By target index: the stored values to match, exactly. A `via` target has only its dangling
     * values, and a follower those of `followed`, except in a store of names. Targets with the same
     * list share `items`. A store skips values that its column cannot hold. */
    struct spellings *spellings;
    struct followed *followed; /* likewise; only a follower has any */
    /* Likewise, or NULL: for `via` targets, the ids of parents that an earlier batch erased. */
    const struct spellings *kept_ids;
    bool keys_only;   /* `via` targets follow nothing; only for reading */
    bool values_only; /* its plan reports no rows, and serves only to read pointers */

    bool freezing; /* only the targets that freeze are applied; the others may lead to them */
    /* The subjects under a legal hold, as a survey that is never erased; NULL if there are none. */
    struct batch *held;
    /* Only in `held`: the same for the next other store of this database, and its description. */
    struct batch *beside;
    void *description;

    enum extent extent;
    size_t most_rows; /* if set, a whole plan fails rather than name more in one target */

    struct set places;
    struct arena arena;
};

/* Copies the list of subjects, which must be distinct, but borrows their text keys. `hints` goes
 * by target index; NULL tries every usual form. */
void batch_init(struct batch *batch, const struct store_config *config,
                const struct subject *subjects, size_t count, const struct spelling_hints *hints);
void batch_free(struct batch *batch);

/* Before its values are followed. */
void batch_narrow_to_freeze(struct batch *batch);

/* Whether the batch is to apply the target, or to count its rows. */
bool batch_applies(const struct batch *batch, const struct target *target);

/* The place of the subject that a stored value names, in whatever spelling. */
bool batch_find(const struct batch *batch, const struct subject_kind *kind, struct value stored,
                size_t *place);

/* The same for a target that has keys or is a follower. */
bool batch_find_owner(const struct batch *batch, const struct target *target, struct value stored,
                      size_t *place);

struct tally_item {
    size_t target;  /* index */
    size_t subject; /* place */
    int64_t rows;   /* 0 if they count for another subject, whom they name too */
    bool others;    /* they name other people, and go with their parent */
};

/* Rows by target and subject, in any order; a pair may repeat. A zeroed tally is empty. */
struct tally {
    struct tally_item *items;
    size_t count;
    size_t capacity;
};

void tally_add(struct tally *tally, size_t target, size_t subject, int64_t rows);
void tally_push(struct tally *tally, struct tally_item item); /* also one without rows */
void tally_free(struct tally *tally);

/* The sum over the targets that erase. */
int64_t tally_erased_rows(const struct tally *tally, const struct store_config *config);
