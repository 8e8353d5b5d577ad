/* A bar for each night, and under the axis a mark for each night that was not verified. */
#include "cli/report/report.h"

#include "core/report/calendar.h"

#include <stdio.h>

enum {
    WIDTH = 960,
    HEIGHT = 310,
    LEFT = 52,
    RIGHT = 952,
    TOP = 26,
    BASE = 236,
    MARK_HEIGHT = 9,
    GRID_LINES = 4,
    MOST_LABELS = 12,
};

struct scale {
    int64_t first_day;
    double day_width;
    int64_t step; /* subjects from one grid line to the next */
};

static double x_of(const struct scale *scale, int64_t day)
{
    return LEFT + (double)(day - scale->first_day) * scale->day_width;
}

static double y_of(const struct scale *scale, int64_t subjects)
{
    return BASE - (double)subjects * (BASE - TOP) / (double)(scale->step * GRID_LINES);
}

/* The least of 1, 2, 3, 5, 10, 20 ... whose grid holds the highest bar. */
static int64_t round_step(int64_t highest)
{
    static const int64_t leading[] = {1, 2, 3, 5};

    for (int64_t power = 1;; power *= 10)
        for (size_t i = 0; i < LENGTH(leading); i++)
            if (leading[i] * power > (highest - 1) / GRID_LINES)
                return leading[i] * power;
}

static struct scale fit_scale(const struct history *history)
{
    size_t days = 0;
    int64_t highest = 0;

    for (size_t q = 0; q < history->count; q++) {
        days += history->quarters[q].day_count;
        for (size_t i = 0; i < history->quarters[q].day_count; i++)
            highest = MAX(highest, history->quarters[q].nights[i].subjects);
    }
    return (struct scale){history->quarters[0].first_day, (double)(RIGHT - LEFT) / (double)days,
                          round_step(highest)};
}

static void print_grid(const struct scale *scale, const struct history *history)
{
    const size_t stride = (history->count + MOST_LABELS - 1) / MOST_LABELS;

    for (int64_t line = 0; line <= GRID_LINES; line++) {
        const double y = y_of(scale, line * scale->step);

        printf("<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
               "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
               LEFT, y, RIGHT, LEFT - 8, y + 4, number_text(line * scale->step).text);
    }
    for (size_t q = 0; q < history->count; q += stride) {
        const double x = x_of(scale, history->quarters[q].first_day);

        printf("<path class=\"grid\" d=\"M%.1f %dV%d\"/><text x=\"%.1f\" y=\"%d\">%s</text>\n", x,
               TOP, BASE + 34, x + 5, BASE + 31,
               calendar_quarter_name(history->quarters[q].number).text);
    }
}

static void print_night(const struct scale *scale, int64_t day, const struct night *night)
{
    const double x = x_of(scale, day);
    const double y = y_of(scale, night->subjects);
    const struct time_text name = calendar_day_name(day);

    if (night->subjects > 0)
        printf("<rect class=\"orphans\" x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\">"
               "<title>%s: %s</title></rect>\n",
               x, y, scale->day_width * 0.85, BASE - y, name.text,
               number_text(night->subjects).text);
    if (night->backlog)
        printf("<circle class=\"backlog\" cx=\"%.2f\" cy=\"%.1f\" r=\"3.5\">"
               "<title>%s: a backlog of %s</title></circle>\n",
               x + scale->day_width / 2, y - 7, name.text, number_text(night->backlog).text);
    if (night->state != NIGHT_NOT_DUE && night->state != NIGHT_VERIFIED)
        printf("<rect class=\"%s\" x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\">"
               "<title>%s: %s</title></rect>\n",
               night_state_names[night->state], x, BASE + 4, MAX(scale->day_width, 1), MARK_HEIGHT,
               name.text, night_state_names[night->state]);
}

/* Marks the earliest start of a rise, in the newest quarter that has one. */
static void print_onset(const struct scale *scale, const struct history *history)
{
    int64_t onset = 0;

    for (size_t q = history->count; !onset && q--;) {
        for (size_t i = 0; i < history->quarters[q].target_count; i++) {
            const int64_t since = history->quarters[q].targets[i].rising_since;

            onset = since && (!onset || since < onset) ? since : onset;
        }
    }
    if (onset < scale->first_day)
        return;
    const double x = x_of(scale, onset);
    const bool late = 2 * x > WIDTH;
    printf("<path class=\"onset\" d=\"M%.1f 6V%d\"/>"
           "<text x=\"%.1f\" y=\"17\" text-anchor=\"%s\">rising since %s</text>\n",
           x, BASE, late ? x - 6 : x + 6, late ? "end" : "start", calendar_day_name(onset).text);
}

static void print_legend(void)
{
    static const char *const entries[][2] = {{"orphans", "orphans erased"},
                                             {"backlog", "backlog cleared"},
                                             {"missed", "night missed"},
                                             {"blocked", "night blocked"},
                                             {"failed", "night failed"}};
    enum { SPACING = 150, SIZE = 10 };

    for (int i = 0; i < (int)LENGTH(entries); i++)
        printf("<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\"/>"
               "<text x=\"%d\" y=\"%d\">%s</text>\n",
               entries[i][0], LEFT + i * SPACING, HEIGHT - 2 * SIZE, SIZE, SIZE,
               i == 1 ? SIZE / 2 : 0, LEFT + i * SPACING + SIZE + 6, HEIGHT - SIZE, entries[i][1]);
}

void report_print_chart(const struct history *history)
{
    const struct scale scale = fit_scale(history);

    printf("<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Orphans erased per night\">\n",
           WIDTH, HEIGHT);
    print_grid(&scale, history);
    for (size_t q = 0; q < history->count; q++)
        for (size_t i = 0; i < history->quarters[q].day_count; i++)
            print_night(&scale, history->quarters[q].first_day + (int64_t)i,
                        &history->quarters[q].nights[i]);
    print_onset(&scale, history);
    print_legend();
    puts("</svg>");
}
