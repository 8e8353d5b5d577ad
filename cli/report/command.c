#include "cli/command.h"
#include "base/text.h"
#include "cli/report/report.h"
#include "core/evidence/claim.h"
#include "core/report/calendar.h"
#include "core/report/register.h"

#include <stdlib.h>
#include <strings.h>

enum { USUAL_QUARTERS = 4, MOST_QUARTERS = 200 };

typedef void report_printer(const struct report *report);

struct report_options {
    report_printer *print;
    report_printer *print_register;
    int64_t last;
    int64_t count;
};

static bool choose_format(const struct invocation *call, struct report_options *wanted,
                          struct error *err)
{
    static const struct {
        const char *name;
        struct report_options printers;
    } formats[] = {{"text", {report_print_text, register_print_text, 0, 0}},
                   {"json", {report_print_json, register_print_json, 0, 0}},
                   {"csv", {report_print_csv, register_print_csv, 0, 0}},
                   {"html", {report_print_html, register_print_html, 0, 0}}};
    const char *name = option_value(call, "format");

    if (!name)
        name = call->json ? "json" : "text";
    for (size_t i = 0; i < LENGTH(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            *wanted = formats[i].printers;
    if (!wanted->print)
        return error_set(err, ERROR_USAGE, "--format takes text, json, csv or html, not \"%s\"",
                         name);
    if (call->json && wanted->print != report_print_json)
        return error_set(err, ERROR_USAGE, "--json contradicts --format %s", name);
    return true;
}

static bool choose_quarters(const struct invocation *call, struct report_options *wanted,
                            struct error *err)
{
    const char *quarter = option_value(call, "quarter");
    const char *count = option_value(call, "quarters");
    char *end = NULL;

    wanted->last = calendar_quarter(claim_day_number(call->catalog, clock_now()));
    wanted->count = quarter ? 1 : USUAL_QUARTERS;
    if (text_equal(quarter, "last")) {
        wanted->last--;
    } else if (quarter && !calendar_parse_quarter(quarter, &wanted->last)) {
        error_set(err, ERROR_USAGE, "\"%s\" is not a quarter", quarter);
        return error_hint(err, "Write it as %s, or \"last\" for the last whole one.",
                          calendar_quarter_name(wanted->last).text);
    }
    if (count)
        wanted->count = strtoll(count, &end, 10);
    if ((end && *end) || wanted->count < 1 || wanted->count > MOST_QUARTERS)
        return error_set(err, ERROR_USAGE, "--quarters takes a number from 1 to %d", MOST_QUARTERS);
    return true;
}

static bool print_quarters(struct invocation *call, struct report *report,
                           const struct report_options *wanted, struct error *err)
{
    const struct history *history = &report->history;

    if (!history_read(call->session, wanted->last, wanted->count, &report->history, err))
        return false;
    const bool rising =
        history->count && history->quarters[history->count - 1].trend == TREND_RISING;
    listing_add_requests(call->session, &report->job_status, report->open_requests);
    listing_add_holds(&report->job_status, report->holds);
    if (rising || call->level != LOG_QUIET || wanted->print != report_print_text)
        wanted->print(report);
    if (rising && option_given(call, "fail-on-rise"))
        call->status = STATUS_FAILED;
    return true;
}

/* A date of receipt is the calendar's, whenever the sweep's day starts. */
static bool print_register(struct invocation *call, struct report *report,
                           const struct report_options *wanted, struct error *err)
{
    const bool all = !option_given(call, "quarter") && !option_given(call, "quarters");
    const int64_t since = calendar_quarter_start(wanted->last - wanted->count + 1) * DAY_SECONDS;
    const int64_t until = calendar_quarter_start(wanted->last + 1) * DAY_SECONDS;

    if (!register_read(call->session, all ? 0 : since, all ? INT64_MAX : until, &report->lines,
                       err))
        return false;
    wanted->print_register(report);
    return true;
}

static bool run_report(struct invocation *call, struct error *err)
{
    const bool of_requests = option_given(call, "requests");
    struct report_options wanted = {0};

    if (of_requests && option_given(call, "fail-on-rise"))
        return error_set(err, ERROR_USAGE, "--fail-on-rise is about orphans, not --requests");
    if (!choose_format(call, &wanted, err) || !choose_quarters(call, &wanted, err)
        || !invocation_open_ledger(call, ACCESS_READ, err))
        return false;

    struct report report = {.job = call->catalog->job,
                            .made_at = call->session->started,
                            .undo_seconds = call->catalog->undo_seconds,
                            .lost = call->session->lost,
                            .open_requests = cJSON_CreateArray(),
                            .holds = cJSON_CreateArray()};
    const bool printed =
        job_status_read(call->session, &report.job_status, err)
        && (of_requests ? print_register : print_quarters)(call, &report, &wanted, err);
    arena_free(&report.job_status.arena);
    arena_free(&report.history.arena);
    cJSON_Delete(report.open_requests);
    cJSON_Delete(report.holds);
    cJSON_Delete(report.lines);
    return printed;
}

static const struct command_option report_options[] = {
    {"quarter", "QUARTER", "this one alone, such as 2026Q4, or \"last\"", 0, false},
    {"quarters", "N", "so many, ending with the present one or --quarter (4)", 0, false},
    {"format", "FORMAT", "text, json, csv or html", 0, false},
    {"requests", NULL, "the register of erasure requests; all, unless quarters are named", 0,
     false},
    {"fail-on-rise", NULL, "exit 1 if the newest quarter shown is rising", 0, false},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Count the orphans by quarter, and name what is leaking.",
    .options = report_options,
    .run = run_report,
};
