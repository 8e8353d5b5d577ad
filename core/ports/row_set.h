/* Rows that are to be put back, in the terms of today's schema. */
#pragma once

#include "core/ports/schema.h"
#include "core/ports/value.h"

/* What a column is to the rows of a set. */
enum column_role {
    ROLE_KNOWN = 1,    /* they have a value for it */
    ROLE_ASSIGNED = 2, /* and are to get it */
    ROLE_KEY = 4,      /* it is part of what tells them apart */
    ROLE_FINDS = 8,    /* a target found them by it, so it says whose they are */
    ROLE_RETYPED = 16, /* its type has changed since */
};

/* An image has a value for each column of the table, and then the rowid that no column shows. */
#define IMAGE_SIZE(table) ((table)->column_count + 1)

struct row_change {
    struct value *to;
    struct value *from; /* NULL if the row is to be inserted */
    /* Only without a key: where the row to update is, or how many like the new one are there. */
    struct value place;
};

/* Rows of one table with the same roles. */
struct row_set {
    const struct table *table;
    const unsigned char *roles; /* like an image */
    bool inserts;
    bool keyed;
    struct row_change *rows;
    size_t count;
};

static inline bool row_set_has_roles(const struct row_set *set, size_t column, unsigned roles)
{
    return (set->roles[column] & roles) == roles;
}

enum row_side { SIDE_TO, SIDE_FROM };

/* A row of the table that has the key of an image or, without a key, equals it. */
struct sighting {
    size_t row;         /* in the set */
    struct value place; /* only without a key */
    const bool *same;   /* only with one, by column: the value is the image's */
};

struct sighting_visitor {
    void (*visit)(void *context, const struct sighting *sighting);
    void *context;
};

enum put_back_outcome {
    PUT_BACK_UNKNOWN, /* it may have happened */
    PUT_BACK_FAILED,  /* through no fault of these rows */
    PUT_BACK_REFUSED, /* other rows might have fared better */
    PUT_BACK_ALTERED, /* done, but triggers may have given the rows other values */
    PUT_BACK_EXACTLY,
};

/* In place of an intent's number, for every transaction that puts rows back. */
enum { PUT_BACK_INTENT = -1 };
