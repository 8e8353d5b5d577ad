/* The nightly run, top to bottom. Each step is declared in core/run/steps.h. */
#include "sweep.h"

#include "core/run/steps.h"

static bool sweep_orphans(struct run *run, struct error *err)
{
    /* clang-format off */
    return serve_requests(run, err)
           && recover_stores(run)
           && walk_targets(run, err)
           && drop_childless(run, err)
           && spare_subjects(run, err)
           && hold_open_questions(run)
           && apply_guards(run, err)
           && erase_stores(run, err)
           && tell_of_returned(run);
    /* clang-format on */
}

static bool replay_tombstones(struct run *run, struct error *err)
{
    /* clang-format off */
    return recover_stores(run)
           && walk_targets(run, err)
           && drop_childless(run, err)
           && spare_subjects(run, err)
           && hold_open_questions(run)
           && spare_revived(run, err)
           && erase_stores(run, err);
    /* clang-format on */
}

bool sweep(struct run *run, struct error *err)
{
    const bool replay = run->options.origin == ORIGIN_REPLAY;
    bool work = false;

    if (!begin_run(run, &work, err)) {
        if (err->kind == ERROR_USAGE)
            return false;
        diagnostics_fail(&run->session->diagnostics, NULL, err);
    } else if (work && !(replay ? replay_tombstones(run, err) : sweep_orphans(run, err))) {
        diagnostics_fail(&run->session->diagnostics, NULL, err);
    }
    tidy_undo_log(run);
    record_run(run);
    return true;
}
