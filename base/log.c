#include "base/log.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { PROGRESS_INTERVAL_MS = 100 };

static enum log_level log_level;
static bool progress_wanted;
/* Guarded by stderr's own lock. */
static int64_t progress_shown_ms;

void log_set_level(enum log_level level)
{
    log_level = level;
    progress_wanted = level != LOG_QUIET && isatty(STDERR_FILENO);
}

void log_progress_end(void)
{
    flockfile(stderr);
    if (progress_shown_ms)
        fputs("\r\033[K", stderr);
    progress_shown_ms = 0;
    funlockfile(stderr);
}

__attribute__((format(printf, 2, 0))) static void print_line(const char *label, const char *format,
                                                             va_list arguments)
{
    flockfile(stderr);
    log_progress_end();
    fprintf(stderr, "orphan-sweep: %s", label);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void log_error(const struct error *err)
{
    flockfile(stderr);
    log_progress_end();
    fprintf(stderr, "orphan-sweep: error: %s\n", err->message);
    if (err->hint[0])
        fprintf(stderr, "orphan-sweep: hint: %s\n", err->hint);
    funlockfile(stderr);
}

void log_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line("warning: ", format, arguments);
    va_end(arguments);
}

void log_detail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (log_level == LOG_VERBOSE)
        print_line("", format, arguments);
    va_end(arguments);
}

void log_progress(const char *format, ...)
{
    char line[80];
    va_list arguments;

    if (!progress_wanted)
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    flockfile(stderr);
    if (clock_elapsed_ms() - progress_shown_ms >= PROGRESS_INTERVAL_MS) {
        fprintf(stderr, "\r%s\033[K", line);
        progress_shown_ms = clock_elapsed_ms();
    }
    funlockfile(stderr);
}
