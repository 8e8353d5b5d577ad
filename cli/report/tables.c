/* The report's tables and sentences for people. */
#include "cli/report/report.h"

#include "base/text.h"
#include "core/report/calendar.h"

#include <stdio.h>

struct time_text report_quarter_title(const struct report *report, const struct quarter *quarter)
{
    struct time_text title;

    snprintf(title.text, sizeof title.text, "%.10s%s", calendar_quarter_name(quarter->number).text,
             quarter->number == calendar_quarter(report->history.today) ? " (so far)" : "");
    return title;
}

static void add_numbers(struct text_table *table, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_number(table, numbers[i]);
}

struct text_table report_quarters_table(const struct report *report)
{
    static const char *const heading[] = {"Quarter", "Runs",    "Missed",  "Blocked", "Failed",
                                          "Orphans", "Backlog", "Per day", "Rows",    "Trend"};
    struct text_table table = {.alignment = "lrrrrrrrrl"};

    table_cells(&table, heading, LENGTH(heading));
    for (size_t i = 0; i < report->history.count; i++) {
        const struct quarter *quarter = &report->history.quarters[i];
        const int64_t numbers[] = {quarter->runs,
                                   quarter->days[NIGHT_MISSED],
                                   quarter->days[NIGHT_BLOCKED],
                                   quarter->days[NIGHT_FAILED],
                                   quarter->subjects,
                                   quarter->backlog};

        table_cell(&table, "%s", report_quarter_title(report, quarter).text);
        add_numbers(&table, numbers, LENGTH(numbers));
        table_cell(&table, "%.1f", pace_per_day(quarter->pace));
        table_number(&table, quarter->rows[ORIGIN_SWEEP]);
        table_cell(&table, "%s", trend_names[quarter->trend]);
    }
    return table;
}

struct text_table report_requests_table(const struct report *report)
{
    static const char *const heading[] = {"Quarter",   "Requests", "Verified",      "Failed",
                                          "Cancelled", "Rows",     "Replayed rows", "Longest"};
    struct text_table table = {.alignment = "lrrrrrrr"};
    bool any = false;

    table_cells(&table, heading, LENGTH(heading));
    for (size_t i = 0; i < report->history.count; i++) {
        const struct quarter *quarter = &report->history.quarters[i];
        const struct request_total *requests = &quarter->requests;
        const int64_t numbers[] = {requests->accepted,
                                   requests->verified,
                                   requests->failed,
                                   requests->cancelled,
                                   quarter->rows[ORIGIN_REQUEST],
                                   quarter->rows[ORIGIN_REPLAY]};

        table_cell(&table, "%s", report_quarter_title(report, quarter).text);
        add_numbers(&table, numbers, LENGTH(numbers));
        table_cell(&table, "%s",
                   requests->verified ? span_text(requests->longest_seconds).text : "");
        for (size_t n = 0; n < LENGTH(numbers); n++)
            any |= numbers[n] != 0;
    }
    table.count = any ? table.count : 0;
    return table;
}

struct text_table report_stores_table(const struct quarter *quarter)
{
    static const char *const heading[] = {"Store",    "Owner",    "Orphans",
                                          "Deleted",  "Unlinked", "Anonymized",
                                          "Scrubbed", "Retained", "In backups until"};
    struct text_table table = {.alignment = "llrrrrrrl"};

    table_cells(&table, heading, quarter->store_count ? LENGTH(heading) : 0);
    for (size_t i = 0; i < quarter->store_count; i++) {
        const struct store_total *store = &quarter->stores[i];

        table_cells(&table, (const char *const[]){store->name, store->owner}, 2);
        table_number(&table, store->subjects);
        add_numbers(&table, store->rows, LENGTH(store->rows));
        table_cell(&table, "%.10s",
                   store->restorable_until ? store->restorable_until : "not known");
    }
    return table;
}

static void add_action(struct text_table *table, const struct target_total *target)
{
    SCOPED(buffer) text = {0};

    buffer_puts(&text, action_names[target->action]);
    if (target->reason)
        buffer_join(&text, ": ", target->reason);
    if (target->others_rows)
        buffer_printf(&text, "; %s of other people", number_text(target->others_rows).text);
    if (target->dangling_rows)
        buffer_printf(&text, "; %s whose parent was gone", number_text(target->dangling_rows).text);
    table_cell(table, "%s", buffer_text(&text));
}

struct text_table report_targets_table(const struct quarter *quarter)
{
    static const char *const heading[] = {"Target", "Orphans", "Rows", "On request", "Action"};
    struct text_table table = {.alignment = "lrrrl"};

    table_cells(&table, heading, quarter->target_count ? LENGTH(heading) : 0);
    for (size_t i = 0; i < quarter->target_count; i++) {
        const struct target_total *target = &quarter->targets[i];
        const int64_t numbers[] = {target->subjects, target->rows[ORIGIN_SWEEP],
                                   target->rows[ORIGIN_REQUEST]};

        table_cell(&table, "%s", target->label);
        add_numbers(&table, numbers, LENGTH(numbers));
        add_action(&table, target);
    }
    return table;
}

struct text_table report_trend_lines(const struct quarter *quarter)
{
    struct text_table lines = {.alignment = "l"};

    if (quarter->trend != TREND_FLAT)
        table_cell(&lines, "Orphans are %s: %.1f a day in %s, after %.1f in %s.",
                   trend_names[quarter->trend], pace_per_day(quarter->pace),
                   calendar_quarter_name(quarter->number).text, pace_per_day(quarter->pace_before),
                   calendar_quarter_name(quarter->number - 1).text);
    for (size_t i = 0; i < quarter->target_count; i++) {
        const struct target_total *target = &quarter->targets[i];

        if (target->rising_since)
            table_cell(&lines, "%s has leaked more since %s. Owner: %s.", target->label,
                       calendar_day_name(target->rising_since).text,
                       target->owner ? target->owner : "none named");
    }
    return lines;
}

struct text_table report_undo_lines(const struct report *report)
{
    struct text_table lines = {.alignment = "l"};

    if (report->undo_seconds)
        table_cell(&lines,
                   "Rows that a sweep erases stay in an encrypted copy for %s, so that a mistake "
                   "can be undone. Rows erased on request do not.",
                   span_text(report->undo_seconds).text);
    for (size_t i = 0; i < report->history.count; i++) {
        const struct quarter *quarter = &report->history.quarters[i];
        const struct time_text name = calendar_quarter_name(quarter->number);

        if (quarter->undo_until)
            table_cell(&lines,
                       "The last copy of %s expires on %s; \"In backups until\" includes it.",
                       name.text, clock_date(quarter->undo_until).text);
        if (quarter->undone_subjects || quarter->undone_rows)
            table_cell(&lines, "Undone in %s: %s row%s, of %s subject%s.", name.text,
                       number_text(quarter->undone_rows).text, text_plural(quarter->undone_rows),
                       number_text(quarter->undone_subjects).text,
                       text_plural(quarter->undone_subjects));
    }
    return lines;
}

struct text_table report_request_lines(const struct report *report)
{
    const struct job_status *job_status = &report->job_status;
    const struct request *oldest = job_status->oldest_open;
    struct text_table lines = {.alignment = "l"};

    if (report->lost)
        table_cell(&lines, "This report is incomplete: %s.", session_lost_reason);
    if (job_status->overdue_requests)
        table_cell(&lines, "Overdue requests: %zu.", job_status->overdue_requests);
    if (oldest)
        table_cell(&lines, "Open requests: %zu. The oldest, %s, was received %s ago.",
                   job_status->requests.count - job_status->failed_requests, oldest->id,
                   span_text(report->made_at - oldest->received_at).text);
    if (job_status->failed_requests)
        table_cell(&lines, "Failed requests that nobody has repeated: %zu.",
                   job_status->failed_requests);
    return lines;
}

static struct text_table list_all(const cJSON *items, const struct field *fields, size_t count)
{
    return items->child ? fields_table(items, fields, count, SIZE_MAX, "")
                        : (struct text_table){.alignment = "l"};
}

struct text_table report_open_table(const struct report *report)
{
    static const struct field fields[] = {{"Open request", "request", 'l'},
                                          {"Reference", "reference", 'l'},
                                          {"State", "state", 'l'},
                                          {"Age", "seconds", 'r'},
                                          {"Deadline", "deadline_at", 'd'},
                                          {"Timeliness", "timeliness", 'l'},
                                          {"Unfinished in", "unfinished_stores", 'l'}};

    return list_all(report->open_requests, fields, LENGTH(fields));
}

struct text_table report_holds_table(const struct report *report)
{
    static const struct field fields[] = {{"Legal hold", "hold", 'l'},
                                          {"Kind", "subject", 'l'},
                                          {"Placed", "placed_at", 'd'},
                                          {"Ends", "ends_at", 'd'},
                                          {"Reason", "reason", 'l'}};

    return list_all(report->holds, fields, LENGTH(fields));
}

struct text_table report_register_table(const struct report *report)
{
    static const struct field fields[] = {
        {"Request", "request", 'l'},       {"Reference", "reference", 'l'},
        {"Received", "received_at", 'd'},  {"State", "state", 'l'},
        {"Ended", "ended_at", 'd'},        {"Time", "seconds", 'r'},
        {"Timeliness", "timeliness", 'l'}, {"Rows", "rows", 'r'}};

    return list_all(report->lines, fields, LENGTH(fields));
}
