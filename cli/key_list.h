/* The keys that a command is given, as operands or, after "-", as lines of stdin. */
#pragma once

#include "cli/command.h"
#include "core/ports/batch.h"

struct listed_key {
    const char *place; /* "key 2" or "line 7": results and errors never repeat a key */
    size_t position;   /* the number in `place` */
    size_t subject;    /* a repeated key names the same one */
};

struct key_list {
    struct listed_key *keys;
    size_t count;
    struct subject *subjects;
    size_t subject_count;
};

/* Reads `--subject` and the keys into the call's arena. Any bad key is a usage error. */
bool key_list_read(struct invocation *call, struct key_list *list, struct error *err);
