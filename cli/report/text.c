#include "cli/report/report.h"

#include <stdio.h>

static void print_paragraph(struct text_table table)
{
    if (table.count)
        putchar('\n');
    table_print(&table);
}

void report_print_text(const struct report *report)
{
    struct text_table quarters = report_quarters_table(report);

    if (!report->history.count) {
        puts("The ledger holds no runs yet.");
        print_paragraph(report_request_lines(report));
        print_paragraph(report_holds_table(report));
        arena_free(&quarters.arena);
        return;
    }
    table_print(&quarters);
    puts("Missed, Blocked and Failed count days. Orphans include the backlog; Per day does not.");
    print_paragraph(report_undo_lines(report));
    print_paragraph(report_requests_table(report));
    print_paragraph(report_request_lines(report));
    print_paragraph(report_open_table(report));
    print_paragraph(report_holds_table(report));
    for (size_t i = 0; i < report->history.count; i++) {
        const struct quarter *quarter = &report->history.quarters[i];

        printf("\n== %s\n", report_quarter_title(report, quarter).text);
        print_paragraph(report_trend_lines(quarter));
        print_paragraph(report_stores_table(quarter));
        print_paragraph(report_targets_table(quarter));
        if (!quarter->store_count)
            puts("\nNothing was erased.");
    }
}

void register_print_text(const struct report *report)
{
    struct text_table table = report_register_table(report);

    if (!table.count)
        puts("The register holds no requests.");
    table_print(&table);
    print_paragraph(report_request_lines(report));
}
