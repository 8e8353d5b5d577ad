#include "core/erase/load.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "core/ports/store_calls.h"

enum {
    /* With `split_subjects`, a plan names no more rows of one target, since each takes memory. */
    MOST_PAGES = 20,
    /* After these, something adds rows as fast as they go. */
    MOST_SURVEYS = 4,
    LAG_POLL_MS = 200,
};

struct load load_new(const struct store *store)
{
    const struct settings *settings = &store->config->settings;

    return (struct load){.batches.ms = settings_ms(settings, "lock_budget"),
                         .splits = settings_flag(settings, "split_subjects"),
                         .most_rows = MOST_PAGES * store->config->catalog->page_size};
}

void load_free(struct load *load)
{
    bits_free(&load->large);
}

static size_t at_most(size_t size, size_t limit)
{
    return limit ? MIN(size, limit) : size;
}

size_t load_size(const struct load *load, size_t most)
{
    if (load->splitting)
        return 1;
    return load->lifted ? most : budget_size(&load->batches, at_most(most, load->saved_subjects));
}

bool load_admits(const struct load *load, size_t number)
{
    return bits_has(&load->large, number) == load->splitting;
}

bool load_await(struct erasure *erasure, struct error *err)
{
    struct store *store = erasure->store;
    const int64_t most_ms = settings_ms(&store->config->settings, "max_lag");
    struct diagnostics *diagnostics = &erasure->session->diagnostics;
    int64_t lag_ms = 0;

    while (most_ms && erasure->mode == ERASURE_ERASE && erasure->readers->any_batch) {
        if (!store_measure_lag(store, &lag_ms, err))
            return false;
        if (lag_ms < 0)
            diagnostics_warn(diagnostics,
                             "%s: \"max_lag\" has no effect, since this role cannot see how far "
                             "replicas are behind; grant it pg_monitor",
                             store->config->title);
        if (lag_ms <= most_ms)
            break;
        log_progress("%s: waiting for a replica", store->config->title);
        if (!stop_sleep(LAG_POLL_MS, err)) {
            diagnostics_warn(diagnostics, "%s: a replica was still further behind than \"max_lag\"",
                             store->config->title);
            return false;
        }
    }
    return true;
}

static void set_terms_for_large(struct load *load, struct batch_attempt *attempt)
{
    struct pieces *pieces = &attempt->pieces;

    if (pieces->subject != attempt->members[0] || !load->surveys) {
        pieces_free(pieces);
        *pieces = (struct pieces){.subject = attempt->members[0]};
        load->pieces = (struct budget){.ms = load->batches.ms};
        load->surveys = 0;
        load->indivisible = false;
        load->saved_rows = 0;
    }
    if (pieces->rows_left <= 0 || load->indivisible || attempt->erasure->mode != ERASURE_ERASE) {
        attempt->terms.extent =
            load->surveys < MOST_SURVEYS && !load->indivisible ? EXTENT_SURVEY : EXTENT_WHOLE;
        return;
    }
    attempt->terms.extent = EXTENT_PIECE;
    attempt->terms.most_rows =
        budget_size(&load->pieces, at_most(load->most_rows, load->saved_rows));
    attempt->terms.may_shrink = attempt->terms.most_rows > 1;
    attempt->terms.limit_ms = attempt->terms.most_rows > 1 ? budget_limit_ms(&load->pieces) : 0;
}

void load_set_terms(struct load *load, struct batch_attempt *attempt)
{
    attempt->terms = (struct try_terms){.budget_ms = load->batches.ms};
    if (load->splitting) {
        set_terms_for_large(load, attempt);
    } else if (load->batches.ms && !load->lifted && (attempt->chosen > 1 || load->splits)) {
        attempt->terms.limit_ms = budget_limit_ms(&load->batches);
        attempt->terms.guessed = !load->batches.size && attempt->chosen > 1;
        attempt->terms.most_rows = load->splits ? load->most_rows : 0;
        attempt->terms.may_shrink = true;
    }
}

/* How many of the chosen should fit, from the first on. */
static size_t fitting_subjects(const struct budget *budget, struct batch_attempt *attempt)
{
    const struct tally *tally = &attempt->findings.rows;
    int64_t *rows = ARENA_NEW(&attempt->arena, int64_t, attempt->batch.count);
    int64_t sum = 0;
    size_t count = 0;

    for (size_t i = 0; i < tally->count; i++)
        rows[tally->items[i].subject] += tally->items[i].rows;
    for (; count + 1 < attempt->chosen && sum + rows[count] <= budget->rows; count++)
        sum += rows[count];
    return MAX(count, 1);
}

bool load_accepts(struct load *load, struct batch_attempt *attempt)
{
    const int64_t rows = attempt_rows(attempt);

    if (attempt->batch.extent == EXTENT_SURVEY) {
        load->surveys++;
        pieces_begin(&attempt->pieces, &attempt->batch, &attempt->findings.rows, MAX(rows, 1));
        return false;
    }
    if (attempt->plan.is_piece && rows > attempt->pieces.rows_left) {
        attempt->pieces.rows_left = 0;
        return false;
    }
    if (load->splitting || load->lifted || attempt->chosen == 1
        || !budget_rules_out(&load->batches, rows))
        return true;
    load->batches.size = fitting_subjects(&load->batches, attempt);
    return false;
}

static struct batch_cost cost_of(const struct batch_attempt *attempt, size_t chosen, int64_t ms)
{
    const bool piece = attempt->batch.extent == EXTENT_PIECE;

    return (struct batch_cost){piece ? attempt->terms.most_rows : chosen,
                               attempt->planned ? attempt_rows(attempt) : 0, ms,
                               attempt->lock_time.scan_ms};
}

/* The subject that outgrew a copy may have been the only large one. */
static void regrow(size_t *limit)
{
    if (*limit)
        *limit = MIN(*limit + *limit / 16 + 1, UINT32_MAX);
}

/* Less than the share of the rows that had been read when the copy was full. */
static size_t fitting_copy(const struct batch_attempt *attempt, size_t size)
{
    const size_t rows = (size_t)MAX(attempt_rows(attempt), 1);

    return MAX(size * MIN(attempt->saved.count, rows) / rows * 2 / 3, 1);
}

void load_took(struct load *load, struct batch_attempt *attempt)
{
    const int64_t ms = attempt->lock_time.held_ms;
    const bool alone = attempt->batch.count == 1 && !load->splits;
    int64_t *longest_ms = alone ? &load->longest_alone_ms : &load->longest_ms;

    if (attempt->saved.count)
        regrow(load->splitting ? &load->saved_rows : &load->saved_subjects);
    if (!attempt->lock_time.unnoticed || load->batches.fixed_ms)
        *longest_ms = MAX(*longest_ms, ms);
    if (!load->batches.ms || !attempt->chosen
        || !attempt_has_work(attempt, &attempt->findings.rows))
        return;
    budget_took(load->splitting ? &load->pieces : &load->batches,
                cost_of(attempt, attempt->chosen, ms));
}

void load_overran(struct load *load, const struct batch_attempt *attempt)
{
    struct batch_cost cost = cost_of(attempt, attempt->chosen, attempt->lock_time.projected_ms);

    if (attempt->setback == SETBACK_CUT) {
        load->indivisible = true;
    } else if (attempt->saved.outgrown && load->splitting) {
        load->saved_rows = fitting_copy(attempt, MIN(cost.size, (size_t)cost.rows));
    } else if (attempt->saved.outgrown && attempt->chosen > 1) {
        load->saved_subjects = fitting_copy(attempt, attempt->chosen);
    } else if (load->splitting) {
        cost.size = attempt->planned ? MIN(cost.size, (size_t)MAX(cost.rows, 1)) : cost.size;
        budget_overran(&load->pieces, cost);
    } else if (attempt->chosen > 1) {
        budget_overran(&load->batches, cost);
    } else if (load->splits) {
        bits_add(&load->large, attempt->members[0]);
    } else if (attempt->saved.outgrown) {
        load->saved_subjects = 1;
    }
}

static double seconds(int64_t ms)
{
    return (double)ms / SECOND_MS;
}

void load_warn(const struct load *load, const struct erasure *erasure)
{
    struct diagnostics *diagnostics = &erasure->session->diagnostics;
    const char *title = erasure->store->config->title;
    const bool fixed = load->batches.fixed_ms > 0;
    const int64_t longest_ms = MAX(load->longest_ms, fixed ? load->longest_alone_ms : 0);

    if (!fixed && budget_was_exceeded(&load->batches, load->longest_alone_ms))
        diagnostics_warn(diagnostics,
                         "%s: one subject's rows kept locks for %.3g s, more than \"lock_budget\". "
                         "Add any index that \"check\" prints, or set \"split_subjects\" to let a "
                         "subject go in pieces",
                         title, seconds(load->longest_alone_ms));
    if (budget_was_exceeded(&load->batches, longest_ms))
        diagnostics_warn(diagnostics,
                         "%s: a batch kept locks for %.3g s, more than \"lock_budget\"%s. Add any "
                         "index that \"check\" prints, or run at a quiet time",
                         title, seconds(longest_ms),
                         fixed ? ", and smaller batches were no shorter" : "");
}
