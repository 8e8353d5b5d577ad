/* The quarterly report in its four formats. Each prints on stdout. */
#pragma once

#include "base/clock.h"
#include "cli/listings.h"
#include "core/report/history.h"

struct report {
    const char *job;
    int64_t made_at;
    struct history history;
    struct job_status job_status;
    int64_t undo_seconds; /* by today's catalog */
    bool lost;
    cJSON *open_requests; /* as cli/listings.h has them */
    cJSON *holds;
    cJSON *lines; /* of the register, if that is asked for */
};

void report_print_text(const struct report *report);
void report_print_json(const struct report *report);
void report_print_csv(const struct report *report);
void report_print_html(const struct report *report);

/* The register of requests, likewise. */
void register_print_text(const struct report *report);
void register_print_json(const struct report *report);
void register_print_csv(const struct report *report);
void register_print_html(const struct report *report);

/* What the text and the page have in common. A table's first row is its heading; one with nothing
 * to show has no rows. */
struct text_table report_quarters_table(const struct report *report);
struct text_table report_requests_table(const struct report *report);
struct text_table report_open_table(const struct report *report);
struct text_table report_holds_table(const struct report *report);
struct text_table report_register_table(const struct report *report);
struct text_table report_stores_table(const struct quarter *quarter);
struct text_table report_targets_table(const struct quarter *quarter);

/* Sentences, as tables of one column. */
struct text_table report_trend_lines(const struct quarter *quarter);
struct text_table report_undo_lines(const struct report *report);
struct text_table report_request_lines(const struct report *report);

/* "2026Q4", with "(so far)" while it lasts. */
struct time_text report_quarter_title(const struct report *report, const struct quarter *quarter);

/* The chart of orphans per night, as SVG. */
void report_print_chart(const struct history *history);
