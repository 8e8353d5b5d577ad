/* The command, the checks of the ledger and the truths, and the result. */
#include "cli/check/check.h"

#include "base/text.h"
#include "core/absence/absence.h"
#include "core/discover/coverage.h"
#include "core/evidence/claim.h"
#include "core/ports/store_calls.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const severity_names[] = {"ok", "warning", "gap", "problem"};

void checks_add(struct checks *checks, struct check_finding finding)
{
    finding.place = arena_string(checks->arena, finding.place);
    finding.message = arena_string(checks->arena, finding.message);
    finding.remedy = finding.remedy ? arena_string(checks->arena, finding.remedy) : NULL;
    *ARENA_PUSH(checks->arena, checks->findings, checks->finding_count) = finding;
}

void checks_fail(struct checks *checks, const char *check, const char *place,
                 const struct error *err, const char *remedy)
{
    checks_add(checks, (struct check_finding){SEVERITY_PROBLEM, check, place, err->message,
                                              *err->hint ? err->hint : remedy});
}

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
    else if (!session.ledger->operations->own_secret
             && !json_member(checks->catalog->ledger.json, "secret"))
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

static void check_other_settings(struct checks *checks)
{
    const struct settings *top = &checks->catalog->settings;
    const struct settings notify = settings_child(top, "notify", checks->arena);
    struct error err = {0};
    const char *url = NULL;

    check_folder(checks, "metrics_file", settings_text(top, "metrics_file"));
    if (!settings_secret(&notify, "url", checks->arena, &url, &err))
        checks_fail(checks, "notify", "notify", &err, "Check the \"notify\" settings.");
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

static void print_json(const struct checks *checks, const size_t *counts)
{
    cJSON *result = cJSON_CreateObject();

    cJSON_AddBoolToObject(result, "ok", counts[SEVERITY_PROBLEM] + counts[SEVERITY_GAP] == 0);
    json_add_integer(result, "problems", (int64_t)counts[SEVERITY_PROBLEM]);
    json_add_integer(result, "gaps", (int64_t)counts[SEVERITY_GAP]);
    json_add_integer(result, "warnings", (int64_t)counts[SEVERITY_WARNING]);

    cJSON *list = cJSON_AddArrayToObject(result, "findings");
    for (size_t i = 0; i < checks->finding_count; i++) {
        const struct check_finding *finding = &checks->findings[i];

        if (finding->severity == SEVERITY_OK)
            continue;

        cJSON *item = json_push_object(list);
        json_add_string(item, "severity", severity_names[finding->severity]);
        json_add_string(item, "check", finding->check);
        json_add_string(item, "place", finding->place);
        json_add_string(item, "message", finding->message);
        json_add_string(item, "remedy", finding->remedy);
    }
    json_print(result);
}

static void print_finding(const struct check_finding *finding)
{
    struct buffer line = {0};

    buffer_printf(&line, "%-8s %s: %s", severity_names[finding->severity], finding->place,
                  finding->message);
    if (finding->remedy)
        buffer_join(&line, ". ", finding->remedy);
    /* A table's name may hold anything. */
    for (size_t i = 0; i < line.size; i++)
        if (iscntrl((unsigned char)line.bytes[i]))
            line.bytes[i] = '?';
    puts(buffer_text(&line));
    buffer_free(&line);
}

/* The worst comes last, where a terminal or a CI log leaves it in view. */
static void print_text(const struct checks *checks, const size_t *counts, bool quiet)
{
    for (enum severity severity = quiet ? SEVERITY_GAP : SEVERITY_OK; severity < SEVERITY_COUNT;
         severity++)
        for (size_t i = 0; i < checks->finding_count; i++)
            if (checks->findings[i].severity == severity)
                print_finding(&checks->findings[i]);
    if (!quiet)
        printf("\n%zu problem%s, %zu gap%s, %zu warning%s.\n", counts[SEVERITY_PROBLEM],
               text_plural((long long)counts[SEVERITY_PROBLEM]), counts[SEVERITY_GAP],
               text_plural((long long)counts[SEVERITY_GAP]), counts[SEVERITY_WARNING],
               text_plural((long long)counts[SEVERITY_WARNING]));
}

static bool check(struct invocation *call, enum status *status, struct error *err)
{
    const struct catalog *catalog = call->catalog;
    struct checks checks = {.catalog = catalog, .arena = &call->arena};
    size_t counts[SEVERITY_COUNT] = {0};

    if (!catalog_try_secrets(catalog, err))
        return false;
    checks.checkers = ARENA_NEW(&call->arena, struct absence_checker *, catalog->kind_count);
    check_ledger(&checks);
    check_other_settings(&checks);
    for (size_t i = 0; i < catalog->kind_count; i++)
        check_truth(&checks, &catalog->kinds[i]);
    for (size_t i = 0; i < catalog->store_count; i++)
        checks_store(&checks, &catalog->stores[i]);
    log_progress_end();
    for (size_t i = 0; i < catalog->kind_count; i++)
        if (checks.checkers[i])
            absence_free(checks.checkers[i]);

    for (size_t i = 0; i < checks.finding_count; i++)
        counts[checks.findings[i].severity]++;
    if (call->json)
        print_json(&checks, counts);
    else
        print_text(&checks, counts, call->level == LOG_QUIET);
    *status = counts[SEVERITY_PROBLEM] + counts[SEVERITY_GAP] ? STATUS_FAILED : STATUS_DONE;
    return true;
}

const struct command check_command = {
    .name = "check",
    .summary = "Test the catalog against the live systems, changing nothing.",
    .run = check,
};
