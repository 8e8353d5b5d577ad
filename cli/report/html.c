/* One page that needs no script, font or network. */
#include "cli/report/report.h"

#include <stdio.h>
#include <string.h>

static const char head[] =
    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;\n"
    "  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }\n"
    "h1 { font-size: 1.6rem; margin: 0 }\n"
    "h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; break-after: avoid }\n"
    "p { margin: .3rem 0 }\n"
    ".note { color: #566070; font-size: .875rem }\n"
    ".alarm { border-left: 4px solid #b3261e; background: #fdf1f0; padding: .5rem 1rem;\n"
    "  margin: 1.25rem 0 }\n"
    ".alarm p:first-child { font-weight: 600 }\n"
    ".wide { overflow-x: auto; margin: .5rem 0 1rem }\n"
    "table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }\n"
    "th, td { text-align: left; padding: .3rem .6rem; border-bottom: 1px solid #dde1e7 }\n"
    "th { font-size: .8rem; color: #566070; border-bottom-color: #8a93a1 }\n"
    ".r { text-align: right; white-space: nowrap }\n"
    "svg { width: 100%; min-width: 40rem; height: auto; font-size: 13px }\n"
    "svg text { fill: #566070 }\n"
    ".grid { stroke: #dde1e7 }\n"
    ".onset { stroke: #b3261e; stroke-dasharray: 4 3 }\n"
    ".orphans { fill: #2f6690 } .backlog { fill: #1c2430 }\n"
    ".missed { fill: #8a93a1 } .blocked { fill: #d98e04 } .failed { fill: #b3261e }\n"
    "@media print { body { font-size: 10pt; margin: 0; max-width: none }\n"
    "  section, tr { break-inside: avoid } .wide { overflow: visible } svg { min-width: 0 } }\n"
    "</style>\n";

static const char method[] =
    "An orphan is a deleted account or tenant that still had rows. Each one counts once, when it "
    "is erased. The backlog is what a target's first sweep found; the chart, Per day and the "
    "trend leave it out. Missed, Blocked and Failed count days without a verified sweep. Retained "
    "rows are kept on purpose. Backups are not erased: they hold a store's rows until the day "
    "shown.";

static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            printf("&#%d;", *text);
        else
            putchar(*text);
    }
}

static void print_table(struct text_table table)
{
    const size_t columns = strlen(table.alignment);

    for (size_t i = 0; columns && i < table.count; i++) {
        const char *tag = i < columns ? "th" : "td";

        fputs(i == 0 ? "<div class=\"wide\"><table>\n<thead>" : "", stdout);
        fputs(i == columns ? "</thead>\n" : "", stdout);
        printf("%s<%s%s>", i % columns ? "" : "<tr>", tag,
               table.alignment[i % columns] == 'r' ? " class=\"r\"" : "");
        print_escaped(table.cells[i]);
        printf("</%s>%s", tag, (i + 1) % columns ? "" : "</tr>\n");
    }
    if (table.count)
        puts("</table></div>");
    arena_free(&table.arena);
}

static void print_lines(struct text_table lines)
{
    for (size_t i = 0; i < lines.count; i++) {
        fputs("<p>", stdout);
        print_escaped(lines.cells[i]);
        puts("</p>");
    }
    arena_free(&lines.arena);
}

static void print_alarm(struct text_table lines)
{
    puts("<div class=\"alarm\">");
    print_lines(lines);
    puts("</div>");
}

static bool is_alarming(const struct report *report)
{
    return report->lost || report->job_status.overdue_requests
           || report->job_status.failed_requests;
}

static void print_heading(const struct report *report, const char *title)
{
    printf("%s<title>%s: ", head, title);
    print_escaped(report->job);
    printf("</title>\n</head>\n<body>\n<h1>%s</h1>\n<p class=\"note\">Job ", title);
    print_escaped(report->job);
    printf(", as of %s</p>\n", clock_timestamp(report->made_at).text);
    if (is_alarming(report))
        print_alarm(report_request_lines(report));
}

static void print_holds(const struct report *report)
{
    if (!report->holds->child)
        return;
    puts("<section><h2>Legal holds in force</h2>");
    print_table(report_holds_table(report));
    puts("</section>");
}

static void print_overview(const struct report *report)
{
    const struct quarter *newest = &report->history.quarters[report->history.count - 1];
    const struct text_table requests = report_requests_table(report);
    const struct text_table open = report_open_table(report);

    if (newest->trend == TREND_RISING)
        print_alarm(report_trend_lines(newest));
    puts("<section><h2>Orphans per night</h2><div class=\"wide\">");
    report_print_chart(&report->history);
    puts("</div></section>\n<section><h2>Quarters</h2>");
    print_table(report_quarters_table(report));
    printf("<p class=\"note\">%s</p>", method);
    print_lines(report_undo_lines(report));
    printf("</section>\n<section>");
    if (requests.count || open.count)
        puts("<h2>Erasure requests</h2>");
    print_table(requests);
    if (!is_alarming(report))
        print_lines(report_request_lines(report));
    print_table(open);
    puts("</section>");
}

static void print_quarter(const struct report *report, const struct quarter *quarter)
{
    printf("<section><h2>%s</h2>\n", report_quarter_title(report, quarter).text);
    print_lines(report_trend_lines(quarter));
    print_table(report_stores_table(quarter));
    print_table(report_targets_table(quarter));
    puts(quarter->store_count ? "</section>" : "<p>Nothing was erased.</p></section>");
}

void report_print_html(const struct report *report)
{
    print_heading(report, "Orphan report");
    if (report->history.count)
        print_overview(report);
    else
        puts("<p>The ledger holds no runs yet.</p>");
    print_holds(report);
    for (size_t i = report->history.count; i--;)
        print_quarter(report, &report->history.quarters[i]);
    puts("</body>\n</html>");
}

void register_print_html(const struct report *report)
{
    print_heading(report, "Register of erasure requests");
    if (!report->lines->child)
        puts("<p>The register holds no requests.</p>");
    print_table(report_register_table(report));
    puts("</body>\n</html>");
}
