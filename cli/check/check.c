/* The command, and the checks of the ledger and the truths. */
#include "cli/check/check.h"

#include "core/absence/absence.h"
#include "core/discover/coverage.h"
#include "core/evidence/claim.h"
#include "core/ports/store_calls.h"
#include "core/undo/limits.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

/* Such files are made beside their final name, so it is the folder that must take them. */
static bool check_folder(struct checks *checks, const char *place, const char *path)
{
    const char *folder = path ? dirname(arena_string(checks->arena, path)) : NULL;

    if (!path || (access(folder, W_OK | X_OK) == 0 && (access(path, W_OK) == 0 || errno == ENOENT)))
        return true;
    checks_add(checks,
               (struct check_finding){
                   SEVERITY_PROBLEM, "privileges", place,
                   arena_printf(checks->arena, "could not write \"%s\": %s", path, strerror(errno)),
                   "Make the folder, and give it to the user who runs the sweep."});
    return false;
}

static void check_ledger(struct checks *checks)
{
    struct session session;
    struct error err = {0};
    const char *pause = NULL;

    if (!session_open(&session, checks->catalog, ACCESS_READ, &err)
        || !claim_pause_reason(&session, &pause, &err))
        checks_fail(checks, "ledger", "ledger", &err, "Check the \"ledger\" settings.");
    else if (session.lost)
        checks_add(checks, (struct check_finding){SEVERITY_PROBLEM, "ledger", "ledger",
                                                  session_lost_reason, session_lost_release});
    else if (session.needs_secret && !json_member(checks->catalog->ledger.json, "secret"))
        checks_add(checks, (struct check_finding){
                               SEVERITY_PROBLEM, "ledger", "ledger", "it has no \"secret\"",
                               "Give it a long random one, as {\"file\": PATH}."});
    else if (pause)
        checks_add(checks, (struct check_finding){
                               SEVERITY_WARNING, "paused", "ledger", "the sweep is paused",
                               "Run \"orphan-sweep resume\" when it may go on."});
    else if (check_folder(checks, "ledger", settings_text(&checks->catalog->ledger, "path")))
        checks_add(checks, (struct check_finding){SEVERITY_OK, "ledger", "ledger", "ready", NULL});
    session_close(&session);
}

static void check_webhook(struct checks *checks, const char *name)
{
    const struct settings hook = settings_child(&checks->catalog->settings, name, checks->arena);
    struct error err = {0};
    const char *url = NULL;

    if (!settings_secret(&hook, "url", checks->arena, &url, &err))
        checks_fail(checks, name, name, &err,
                    arena_printf(checks->arena, "Check the \"%s\" settings.", name));
}

static void check_other_settings(struct checks *checks)
{
    check_folder(checks, "metrics_file", settings_text(&checks->catalog->settings, "metrics_file"));
    check_webhook(checks, "notify");
    check_webhook(checks, "heartbeat");
}

static bool has_target(const struct catalog *catalog, const struct subject_kind *kind)
{
    for (size_t i = 0; i < catalog->store_count; i++)
        if (store_has_kind(&catalog->stores[i], kind))
            return true;
    return false;
}

/* Any key will do: what counts is that the reply is whole and holds the canary. */
static bool ask_once(struct absence_checker *checker, const struct subject_kind *kind,
                     struct error *err)
{
    struct value any =
        value_text(kind->key_type == KEY_UUID ? "00000000-0000-4000-8000-000000000001" : "1");
    struct sample_counts counts;

    return coverage_count_sample(kind, checker, (struct values){&any, 1}, &counts, err);
}

static void check_null_filter(struct checks *checks, const struct subject_kind *kind)
{
    struct arena *arena = checks->arena;
    const char *column =
        kind->driver->undecided_column ? kind->driver->undecided_column(kind, arena) : NULL;

    if (column)
        checks_add(
            checks,
            (struct check_finding){
                SEVERITY_WARNING, "null_filter", kind->truth.place,
                arena_printf(arena,
                             "the \"filter\" leaves out an account whose \"%s\" is NULL, "
                             "which would then be erased",
                             column),
                arena_printf(arena,
                             "If such accounts are alive, write or=(%s.is.null,%s.CONDITION); "
                             "if there can be none, add &%s=not.is.null.",
                             column, column, column)});
}

static void check_truth(struct checks *checks, const struct subject_kind *kind)
{
    struct absence_checker *checker = absence_new(checks->catalog, kind);
    const char *place = kind->truth.place;
    struct error err = {0};

    if (absence_prepare(checker, &err) && ask_once(checker, kind, &err)) {
        checks->checkers[kind->number] = checker;
        checks_add(checks, (struct check_finding){SEVERITY_OK, "truth", place,
                                                  "answers with its canary", NULL});
        checks_reused_keys(checks, kind);
    } else {
        checks_fail(checks, "truth", place, &err,
                    "Check its address, table, column and credentials.");
        absence_free(checker);
    }
    check_null_filter(checks, kind);
    if (!has_target(checks->catalog, kind))
        checks_add(checks,
                   (struct check_finding){SEVERITY_GAP, "coverage",
                                          arena_printf(checks->arena, "subjects.%s", kind->name),
                                          "no target holds its keys",
                                          "Add targets; \"orphan-sweep discover\" proposes them."});
}

static void check_stores(struct checks *checks)
{
    const struct catalog *catalog = checks->catalog;
    const struct store_config **order = coverage_order(catalog, checks->arena);
    bool *sound = ARENA_NEW(checks->arena, bool, catalog->store_count);
    SCOPED(coverage) coverage = {.checkers = checks->checkers};

    checks->coverage = &coverage;
    for (size_t i = 0; i < catalog->store_count; i++) {
        const struct store_config *store = order[i];

        sound[store->number] = checks_store(checks, store);
        if (catalog->undo_seconds)
            undo_limits_of_store(store, checks->undo_limits);
        for (const struct target *target = store->targets;
             sound[store->number] && target < store->targets + store->target_count; target++)
            if (target->pointer && sound[target->pointer->store->number])
                checks_follower(checks, target);
    }
    checks->coverage = NULL;
}

static bool check(struct invocation *call, struct error *err)
{
    const struct catalog *catalog = call->catalog;
    SCOPED(set) undo_limits = {0};
    struct checks checks = {.catalog = catalog, .undo_limits = &undo_limits, .arena = &call->arena};

    if (!catalog_try_secrets(catalog, err))
        return false;
    checks.checkers = ARENA_NEW(&call->arena, struct absence_checker *, catalog->kind_count);
    check_ledger(&checks);
    check_other_settings(&checks);
    checks_reviews(&checks);
    for (size_t i = 0; i < catalog->kind_count; i++)
        check_truth(&checks, &catalog->kinds[i]);
    check_stores(&checks);
    log_progress_end();
    for (size_t i = 0; i < catalog->kind_count; i++)
        absence_free(checks.checkers[i]);

    checks_print(&checks, call);
    return true;
}

const struct command check_command = {
    .name = "check",
    .summary = "Test the catalog against the live systems, changing nothing.",
    .run = check,
};
