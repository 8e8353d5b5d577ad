/* Asks any store what a batch would involve, with retries, and has its facts judged. */
#pragma once

#include "core/erase/decide.h"

/* Set the findings' `batch`, `arena` and any `candidates`. The plan lives in that arena. */
bool plan_make(struct store *store, struct batch_findings *findings, struct plan *plan,
               struct error *err);

/* What the plan's targets match now. Replaces what `rows` holds. */
bool plan_recount(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct tally *rows, struct error *err);
