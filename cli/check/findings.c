#include "cli/check/check.h"

#include "base/text.h"
#include "cli/table.h"
#include "core/undo/limits.h"

#include <ctype.h>
#include <stdio.h>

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
    checks->unfit_catalog |= err->kind == ERROR_CATALOG;
    checks_add(checks, (struct check_finding){SEVERITY_PROBLEM, check, place, err->message,
                                              *err->hint ? err->hint : remedy});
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
    if (checks->catalog->undo_seconds) {
        cJSON *undo = cJSON_AddObjectToObject(result, "undo");

        json_add_integer(undo, "keep_seconds", checks->catalog->undo_seconds);
        undo_limits_to_json(checks->undo_limits, undo);
    }
    json_print(result);
}

static void print_finding(const struct check_finding *finding)
{
    SCOPED(buffer) line = {0};

    buffer_printf(&line, "%-8s %s: %s", severity_names[finding->severity], finding->place,
                  finding->message);
    if (finding->remedy)
        buffer_join(&line, line.bytes[line.size - 1] == '.' ? " " : ". ", finding->remedy);
    /* A table's name may hold anything. */
    for (size_t i = 0; i < line.size; i++)
        if (iscntrl((unsigned char)line.bytes[i]))
            line.bytes[i] = '?';
    puts(buffer_text(&line));
}

static void print_undo(const struct checks *checks)
{
    struct text_table lines = {.alignment = "l"};

    table_cell(&lines, "note     undo: a sweep's rows can be put back for %s",
               span_text(checks->catalog->undo_seconds).text);
    for (size_t i = 0; i < checks->undo_limits->count; i++)
        table_cell(&lines, "note     undo: it cannot bring back %s",
                   set_member(checks->undo_limits, i, &(size_t){0}));
    table_print(&lines);
}

/* The worst comes last, where a terminal or a CI log leaves it in view. */
static void print_text(const struct checks *checks, const size_t *counts, bool quiet)
{
    if (checks->catalog->undo_seconds && !quiet)
        print_undo(checks);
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

void checks_print(const struct checks *checks, struct invocation *call)
{
    size_t counts[SEVERITY_COUNT] = {0};

    for (size_t i = 0; i < checks->finding_count; i++)
        counts[checks->findings[i].severity]++;
    if (call->json)
        print_json(checks, counts);
    else
        print_text(checks, counts, call->level == LOG_QUIET);
    call->status = counts[SEVERITY_PROBLEM] + counts[SEVERITY_GAP] ? STATUS_FAILED : STATUS_DONE;
    if (checks->unfit_catalog)
        call->status = STATUS_USAGE;
}
