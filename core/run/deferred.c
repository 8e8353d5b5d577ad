#include "core/run/deferred.h"

#include "base/text.h"
#include "core/run/subject_sets.h"

static const char *set_name(struct run *run)
{
    return arena_printf(&run->session->arena, "deferred\n%s\n", run->session->catalog->job);
}

bool deferred_recall(struct run *run, struct error *err)
{
    int64_t count = 0;
    bool ok = session_set_size(run->session, set_name(run), &count, err);

    for (size_t k = 0; ok && count && k < run->session->catalog->swept_kind_count; k++) {
        struct kind_run *kind = &run->kinds[k];
        SCOPED(bits) orphans = orphans_of(kind);

        ok = subject_set_find((struct subject_set){run->session, kind, set_name(run)}, &orphans,
                              INT64_MAX, &kind->deferred, err);
    }
    return ok;
}

static bool has_seen_all(const struct run *run)
{
    bool all = !run->session->diagnostics.failure_count && !run->session->diagnostics.block_count;

    FOR_EACH_STORE_RUN (store, run)
        all &= store->finished;
    return all;
}

static bool forget_earlier(struct run *run, struct error *err)
{
    const struct ledger_change change = {.drop_sets_prefix = set_name(run),
                                         .drop_sets_before = INT64_MAX};
    int64_t count = 0;

    return session_set_size(run->session, change.drop_sets_prefix, &count, err)
           && (!count || session_write(run->session, change, err));
}

/* They are nobody, so `spared` does not count them. */
static void warn_of_dangling(struct run *run, const struct kind_run *kind, size_t values)
{
    if (values && kind->kind->dangling)
        diagnostics_warn(&run->session->diagnostics,
                         "\"%s\" keeps the rows of %zu dangling value%s for a legal hold",
                         kind->kind->dangling->label, values, text_plural((long long)values));
}

bool deferred_record(struct run *run, struct error *err)
{
    const bool notes = run->options.origin == ORIGIN_SWEEP && !run->options.dry;
    bool ok = !notes || !has_seen_all(run) || forget_earlier(run, err);

    for (size_t k = 0; k < run->session->catalog->swept_kind_count; k++) {
        struct kind_run *kind = &run->kinds[k];
        SCOPED(bits) waiting = {0};

        FOR_EACH_STORE_RUN (store, run) {
            FOR_EACH_BIT (number, &store->on_hold[k])
                run_spare(run, kind, number, FATE_LEGAL_HOLD);
            bits_add_all(&waiting, &store->on_hold[k]);
        }
        warn_of_dangling(run, kind, waiting.count);
        FOR_EACH_STORE_RUN (store, run)
            bits_add_all(&waiting, &store->sent[k]);
        if (ok && notes && waiting.count)
            ok = subject_set_add((struct subject_set){run->session, kind, set_name(run)}, &waiting,
                                 err);
    }
    return ok;
}
