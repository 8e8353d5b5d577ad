/* What the files of `find` share. */
#pragma once

#include "cli/key_list.h"
#include "core/erase/follow.h"
#include "core/erase/parent_ids.h"
#include "core/report/erasures.h"

struct find_store {
    bool wanted; /* it has such keys */
    bool failed;
    struct tally rows; /* by the list's subjects, in their order */
    size_t counted;    /* so many of those are known */
};

struct find_search {
    const struct invocation *call;
    const struct subject_kind *kind;
    const struct key_list *list;
    struct store_readers readers;
    const struct erasure_history *history; /* NULL without the ledger */
    struct find_store *stores;
    enum status status;
};

/* What the ledger knows of where else an erasure would look in one database. */
struct find_memory {
    const struct spelling_hints *hints;
    struct parent_ids kept;
};

bool find_recall(const struct find_search *search, struct store *store,
                 const struct subject *subjects, size_t count, struct arena *arena,
                 struct find_memory *memory, struct error *err);

/* Visits the store, or each instance of the template. Whatever fails is named; then false. */
bool find_visit(struct find_search *search, const struct store_config *config,
                reader_visitor *visit, void *context);
void find_give_up(struct find_search *search, const struct error *err);

/* The two things that the command does. */
void find_count(struct find_search *search);
void find_export(struct find_search *search);
