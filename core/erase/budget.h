/* How large a batch may be, so that it keeps others waiting no longer than `lock_budget`. It is
 * pure. A size counts subjects or, for the pieces of one subject, rows.
 *
 * At first anything is tried, and the store gives up at the limit. Later sizes follow from the time
 * that the last batch took. The budget gives way to a fixed cost. The store tells what it takes to
 * read tables without an index. Any other, such as a slow `after`, is found by trial: a batch of
 * one is slow, and four times as much takes little longer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct batch_cost {
    size_t size;
    int64_t rows;
    int64_t ms;
    int64_t scan_ms; /* of that, what the store knows to be a fixed cost */
};

/* Start with `ms` set. */
struct budget {
    int64_t ms;
    size_t size;      /* that should fit; 0 while any may */
    int64_t rows;     /* likewise */
    int64_t fixed_ms; /* what a batch of any size takes, once that is known to matter */
    int64_t scan_ms;  /* the last batch's */

    bool tried_one;          /* after a batch that was given up */
    size_t slow_batches;     /* in a row */
    struct batch_cost trial; /* the last batch, while more is being tried */
    size_t failed_trials;
    size_t until_trial; /* batches */
};

size_t budget_size(const struct budget *budget, size_t most);
int64_t budget_limit_ms(const struct budget *budget);

/* Whether a plan has far more rows than the last batches would suggest. */
bool budget_rules_out(const struct budget *budget, int64_t rows);

/* After a batch that was done, and one that was given up. There `ms` is a projection beyond
 * the limit, or 0. */
void budget_took(struct budget *budget, struct batch_cost cost);
void budget_overran(struct budget *budget, struct batch_cost cost);

bool budget_was_exceeded(const struct budget *budget, int64_t held_ms);
