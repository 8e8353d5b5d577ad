/* `run` and `replay`. */
#include "base/stop.h"
#include "base/text.h"
#include "cli/run/alarms.h"
#include "cli/run/summary.h"
#include "sweep.h"

static bool read_chosen_stores(const struct invocation *call, struct bits *only, struct error *err)
{
    for (size_t i = 0; i < call->option_count; i++) {
        const struct store_config *store = NULL;

        if (!text_equal(call->options[i].name, "only"))
            continue;
        if (!catalog_find_store(call->catalog, call->options[i].value, &store, err))
            return false;
        bits_add(only, store->number);
    }
    return true;
}

/* Before the result is printed, so that it can warn of an alarm that failed. */
static void raise_alarms(const struct run *run, bool has_ledger, enum status status)
{
    if (run->options.dry || run->options.origin != ORIGIN_SWEEP || status == STATUS_BUSY)
        return;
    if (has_ledger)
        alarms_write_metrics(run->session);
    alarms_notify(run->session, summary_json(run), status != STATUS_DONE, has_ledger);
    if (run->state >= RUN_PENDING && run->full && !run->options.requests_only)
        alarms_send_heartbeat(run->session);
}

static bool perform(struct invocation *call, struct run_options options, struct error *err)
{
    struct run run;

    if (!catalog_try_secrets(call->catalog, err) || !read_chosen_stores(call, &options.only, err)) {
        bits_free(&options.only);
        return false;
    }
    stop_watch(settings_ms(&call->catalog->settings, "time_limit"));
    const bool opened =
        invocation_open_ledger(call, options.dry ? ACCESS_READ : ACCESS_CREATE, err);
    run_init(&run, call->session, options);
    /* A ledger out of reach makes a failed run like any other, with its result. */
    const bool has_result = opened ? sweep(&run, err) : err->kind != ERROR_USAGE;
    if (has_result && !opened)
        diagnostics_fail(&call->session->diagnostics, NULL, err);
    if (has_result) {
        call->status = summary_status(&run);
        raise_alarms(&run, opened, call->status);
        summary_print(call, &run, option_given(call, "show-keys"));
    }
    run_free(&run);
    return has_result;
}

static bool run_sweep(struct invocation *call, struct error *err)
{
    static const char *const for_sweeps[] = {"dry-run", "hold", "approve",
                                             "force",   "only", "show-keys"};
    const struct run_options options = {.origin = ORIGIN_SWEEP,
                                        .dry = option_given(call, "dry-run"),
                                        .hold = option_given(call, "hold"),
                                        .force = option_given(call, "force"),
                                        .requests_only = option_given(call, "requests"),
                                        .approve = option_value(call, "approve")};

    for (size_t i = 0; options.requests_only && i < LENGTH(for_sweeps); i++)
        if (option_given(call, for_sweeps[i]))
            return error_set(err, ERROR_USAGE, "--requests makes no sweep, so it takes no --%s",
                             for_sweeps[i]);
    if (options.hold && options.approve)
        return error_set(err, ERROR_USAGE, "--hold and --approve contradict each other");
    return perform(call, options, err);
}

static bool run_replay(struct invocation *call, struct error *err)
{
    const struct run_options options = {.origin = ORIGIN_REPLAY,
                                        .dry = option_given(call, "dry-run"),
                                        .living = option_given(call, "living")};
    bool only_integers = true;

    for (size_t k = 0; k < call->catalog->kind_count; k++)
        only_integers &= call->catalog->kinds[k].key_type == KEY_INTEGER;
    if (options.living && only_integers) {
        error_set(err, ERROR_USAGE, "--living is refused for integer keys, which get reused");
        return error_hint(err, "Let \"replay\" list them, and give those that the restore brought "
                               "back to \"erase --living\".");
    }
    return perform(call, options, err);
}

static const struct command_option run_options[] = {
    {"dry-run", NULL, "count what would be erased, and change nothing", 'n', false},
    {"hold", NULL, "stop as a guard would, for review", 0, false},
    {"approve", "RUN", "release the orphans that this blocked run found", 0, false},
    {"force", NULL, "sweep although today's claim is finished", 0, false},
    {"only", "STORE", "sweep only this store; may be repeated", 0, true},
    {"requests", NULL, "only carry out the erasure requests that are due", 0, false},
    {"show-keys", NULL, "list the orphans' keys on stdout", 0, false},
    {0},
};

const struct command run_command = {
    .name = "run",
    .summary = "Find the orphans, erase them, verify and record it.",
    .options = run_options,
    .run = run_sweep,
};

static const struct command_option replay_options[] = {
    {"dry-run", NULL, "count what would be erased, and change nothing", 'n', false},
    {"living", NULL, "also those whom the restored truth shows alive; not for integer keys", 0,
     false},
    {0},
};

const struct command replay_command = {
    .name = "replay",
    .summary = "After a restore, erase again every subject with a tombstone.",
    .options = replay_options,
    .run = run_replay,
};
