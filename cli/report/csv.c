/* The report has one line for each quarter and target, so that the columns without "quarter_" can
 * be summed. */
#include "cli/report/report.h"

#include "core/report/calendar.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A spreadsheet runs a cell that starts like a formula, quoted or not. */
static void add_text(struct buffer *line, const char *text)
{
    SCOPED(buffer) cell = {0};

    buffer_putc(line, ',');
    if (!text)
        return;
    if (*text && strchr("=+-@ \t\r\n", *text))
        buffer_putc(&cell, '\'');
    buffer_puts(&cell, text);
    buffer_quote(line, '"', buffer_text(&cell));
}

static void add_numbers(struct buffer *line, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(line, ",%" PRId64, numbers[i]);
}

static void print_line(const struct quarter *quarter, const struct target_total *target)
{
    const bool retains = target->action == ACTION_RETAIN;
    const char *const texts[] = {target->store,  target->name,
                                 target->column, target->name ? action_names[target->action] : NULL,
                                 target->reason, target->owner};
    const int64_t counts[] = {target->subjects, retains ? 0 : target->rows[ORIGIN_SWEEP],
                              retains ? target->rows[ORIGIN_SWEEP] : 0,
                              target->rows[ORIGIN_REQUEST], target->rows[ORIGIN_REPLAY]};
    const int64_t totals[] = {quarter->runs,
                              quarter->days[NIGHT_MISSED],
                              quarter->days[NIGHT_BLOCKED],
                              quarter->days[NIGHT_FAILED],
                              quarter->subjects,
                              quarter->rows[ORIGIN_SWEEP],
                              quarter->requests.accepted,
                              quarter->requests.longest_seconds};
    SCOPED(buffer) line = {0};

    buffer_puts(&line, calendar_quarter_name(quarter->number).text);
    for (size_t i = 0; i < LENGTH(texts); i++)
        add_text(&line, texts[i]);
    add_numbers(&line, counts, LENGTH(counts));
    buffer_printf(&line, ",%s",
                  target->rising_since ? calendar_day_name(target->rising_since).text : "");
    add_numbers(&line, totals, LENGTH(totals));
    printf("%s,%s\r\n", buffer_text(&line), trend_names[quarter->trend]);
}

void report_print_csv(const struct report *report)
{
    fputs("quarter,store,target,column,action,reason,owner,orphan_subjects,rows,retained_rows,"
          "request_rows,replay_rows,rising_since,quarter_runs,quarter_missed_days,"
          "quarter_blocked_days,quarter_failed_days,quarter_orphan_subjects,quarter_rows,"
          "quarter_requests,quarter_longest_request_seconds,quarter_trend\r\n",
          stdout);
    for (size_t i = 0; i < report->history.count; i++) {
        const struct quarter *quarter = &report->history.quarters[i];

        if (!quarter->target_count)
            print_line(quarter, &(struct target_total){0});
        for (size_t t = 0; t < quarter->target_count; t++)
            print_line(quarter, &quarter->targets[t]);
    }
}

void register_print_csv(const struct report *report)
{
    static const char *const texts[] = {
        "reference",   "further_references", "subject", "state",    "filed_by",
        "received_at", "accepted_at",        "due_at",  "ended_at", "deadline_at",
        "timeliness",  "restorable_until",   "reason"};

    fputs("request", stdout);
    for (size_t i = 0; i < LENGTH(texts); i++)
        printf(",%s", texts[i]);
    fputs(",seconds,rows\r\n", stdout);
    FOR_EACH_JSON (request, report->lines) {
        const int64_t numbers[] = {json_integer(request, "seconds"), json_integer(request, "rows")};
        SCOPED(arena) arena = {0};
        SCOPED(buffer) line = {0};

        add_text(&line, json_string(request, "request"));
        for (size_t i = 0; i < LENGTH(texts); i++) {
            const char *text = fields_text(request, texts[i], &arena);

            add_text(&line, *text ? text : NULL);
        }
        add_numbers(&line, numbers, LENGTH(numbers));
        printf("%s\r\n", buffer_text(&line) + strlen(","));
    }
}
