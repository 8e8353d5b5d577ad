/* The only caller of the store port; store.h says what each call does. Unless said otherwise, a
 * call is retried, its errors name the store, and it does nothing where the store lacks it. */
#pragma once

#include "base/retry.h"
#include "core/ports/store.h"

/* The tries that the store's settings allow a step. */
struct retry store_retries(const struct store_config *config);

/* Opens an ordinary store or an instance, and inspects every target. One with nothing but lookups
 * is only read. */
bool store_open(const struct store_config *config, enum access access, struct store **store,
                struct error *err);

/* The two halves of store_open(). */
bool store_connect(const struct store_config *config, enum access access, struct store **store,
                   struct error *err);
bool store_inspect(struct store *store, const struct target *target, struct error *err);

/* Before anything is touched: a usage error if the store refuses an expression. It makes one try,
 * and any other trouble is left for the store's own turn, as is all of a template's. */
bool store_compile_expressions(const struct store_config *config, struct error *err);

/* Gives a NULL schema for a store without tables. */
bool store_describe(struct store *store, const struct schema **schema, struct error *err);

bool store_find_copies(struct store *store, struct arena *arena, struct copies *copies,
                       struct error *err);

/* Accepts NULL. */
void store_close(struct store *store);

/* Visits every page of a target's stored keys, if it has any, until the process should stop. */
typedef bool page_visitor(void *context, const struct target *target, struct values page,
                          struct error *err);
bool store_walk(struct store *store, const struct target *target, page_visitor *visit,
                void *context, struct error *err);

/* Offers `wants` each key of the target. The unusual spellings of those that it wants go to
 * `hints`, in `arena`. */
struct key_search {
    bool (*wants)(void *context, const struct subject *subject);
    void *context;
    struct spelling_hints *hints; /* by target index */
    struct arena *arena;
};
bool store_search_keys(struct store *store, const struct target *target, struct key_search search,
                       struct error *err);

bool store_next_page(struct store *store, const struct target *target, struct cursor *cursor,
                     struct arena *arena, struct values *page, struct error *err);

/* Visits every page of a `via` target's dangling values, among all its rows if `most_rows` is 0. */
typedef void dangling_visitor(void *context, const struct dangling_page *page);
bool store_walk_dangling(struct store *store, const struct target *target, size_t most_rows,
                         dangling_visitor *visit, void *context, struct error *err);

bool store_try_scrub(struct store *store, const struct target *target, const char **column,
                     struct error *err);

/* Makes one try, since rows may have been printed. A store without `export` fails. */
bool store_export(struct store *store, const struct batch *batch, const struct plan *plan,
                  export_visitor *visit, void *context, struct error *err);

bool store_read_pointers(struct store *store, struct plan *plan,
                         const struct pointer_search *search, struct error *err);

/* The second only if the first says so. */
bool store_describes_held(const struct store *store);
bool store_describe_held(struct store *store, struct batch *held, struct error *err);

bool store_measure_lag(struct store *store, int64_t *lag_ms, struct error *err);

/* Sets `ended`, which stays false while the intent's transaction may still be open. */
bool store_await_end(struct store *store, int64_t intent, bool *ended, struct error *err);

/* These make one try, and give the bare cause. store_count() tells `visitor` in a store with
 * tables, and adds to `tally` in any other. */
bool store_sample(struct store *store, const struct table *table, const struct column *column,
                  size_t limit, struct arena *arena, struct values *values, struct error *err);
bool store_can_sift(struct store *store, const struct target *target);
bool store_sift(struct store *store, const struct target *target, struct cursor *cursor,
                struct arena *arena, struct sifted_page *page, struct error *err);
bool store_plan(struct store *store, const struct batch *batch, struct arena *arena,
                struct plan *plan, struct error *err);
bool store_count(struct store *store, const struct batch *batch, const struct plan *plan,
                 struct row_visitor visitor, struct tally *tally, struct error *err);
bool store_await_turn(struct store *store, struct error *err);
bool store_erase(struct store *store, const struct batch *batch, const struct plan *plan,
                 const struct erase_terms *terms, struct erase_result *result, struct error *err);
bool store_wipe(struct store *store, struct error *err);
bool store_save(struct store *store, struct plan *plan, size_t most_cost, struct saved_rows *saved,
                struct error *err);
bool store_try_undo(struct store *store, const struct table_target *target, bool *saves,
                    bool *puts_back, struct error *err);
bool store_find_rows(struct store *store, const struct row_set *set, enum row_side side,
                     struct sighting_visitor visitor, struct error *err);
bool store_judge_accounts(struct store *store, const struct row_set *set,
                          const struct subject_kind *kind, bool *alive, struct error *err);
bool store_apply_to_images(struct store *store, const struct row_set *set,
                           const struct table_target *target, const struct batch *batch,
                           struct arena *arena, struct error *err);
enum put_back_outcome store_put_back(struct store *store, const struct row_set *sets, size_t count,
                                     struct error *err);

/* The most subjects for one batch. */
size_t store_batch_size(const struct store *store);

/* False if some of its keys can be learnt only from elsewhere. */
bool store_lists_keys(const struct store_config *config);

/* Whether it is a service that may erase some time after it has accepted a batch. */
bool store_takes_its_time(const struct store_config *config);

/* Puts the store's name before the error, and gives false. */
bool store_error(const struct store_config *config, struct error *err);

/* Until when rows erased now could be brought back; 0 if no way is known. */
int64_t store_restorable_until(const struct store *store);
