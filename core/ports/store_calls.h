/* A store's operations as the core uses them: retried, and with the store's name in errors. */
#pragma once

#include "base/retry.h"
#include "core/ports/store.h"

/* The tries that the store's settings allow a step. */
struct retry store_retries(const struct store_config *config);

/* Opens the store and inspects every target. */
bool store_open(const struct store_config *config, enum access access, struct store **store,
                struct error *err);

/* The two halves of store_open(). */
bool store_connect(const struct store_config *config, enum access access, struct store **store,
                   struct error *err);
bool store_inspect(struct store *store, const struct target *target, struct error *err);

/* Gives a NULL schema for a store without tables. */
bool store_describe(struct store *store, const struct schema **schema, struct error *err);

/* Accepts NULL. */
void store_close(struct store *store);

/* Visits every page of a target's stored values, until the process should stop. */
typedef bool page_visitor(void *context, const struct target *target, struct values page,
                          struct error *err);
bool store_walk(struct store *store, const struct target *target, page_visitor *visit,
                void *context, struct error *err);

bool store_next_page(struct store *store, const struct target *target, struct cursor *cursor,
                     struct arena *arena, struct values *page, struct error *err);

/* The most subjects for one batch. */
size_t store_batch_size(const struct store *store);

bool store_lists_keys(const struct store_config *config);

/* Whether any target holds keys of the kind. */
bool store_has_kind(const struct store_config *config, const struct subject_kind *kind);

/* Puts the store's name before the error, and gives false. */
bool store_error(const struct store_config *config, struct error *err);

/* Until when rows erased now could be brought back; 0 if no way is known. */
int64_t store_restorable_until(const struct store *store);
