/* Where a database keeps copies of its own rows, as far as its schema shows. */
#pragma once

#include "core/ports/schema.h"

/* A view that stores its rows, once for each table under it. It follows the views that it reads. */
struct stored_view {
    const struct table *view;
    const struct table *source;
    bool may_refresh; /* this user */
};

struct trigger_effect {
    const struct table *table;
    const char *name;
    const struct table **fills; /* the tables to which it may add what a row holds */
    size_t fill_count;
    bool understood; /* it certainly copies nothing else, and deletes only from search indexes */
};

enum index_content {
    INDEX_OF_TABLE, /* it can be made anew from another table */
    INDEX_OWN_ROWS, /* it holds the text itself */
    INDEX_WORDS,    /* it holds only words, and lets a row's go by its number */
    INDEX_SEALED,   /* likewise, but only for someone who knows the row's text */
    INDEX_UNUSABLE, /* it needs a tokenizer, module or table that the sweep lacks */
};

struct full_text_index {
    const struct table *table;
    enum index_content content;
    bool followed; /* a trigger takes a deleted row out of it */
};

struct copies {
    struct stored_view *views;
    size_t view_count;
    struct trigger_effect *triggers;
    size_t trigger_count;
    struct full_text_index *indexes;
    size_t index_count;
};
