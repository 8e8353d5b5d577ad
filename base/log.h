/* Everything that goes to stderr. Any thread may call these. */
#pragma once

#include "base/error.h"

enum log_level { LOG_QUIET = -1, LOG_NORMAL, LOG_VERBOSE };

void log_set_level(enum log_level level);
void log_error(const struct error *err);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* Shown with -v. */
void log_detail(const char *format, ...) PRINTF_LIKE(1);

/* One line that overwrites itself, on terminals only, a few times a second at most. */
void log_progress(const char *format, ...) PRINTF_LIKE(1);
void log_progress_end(void);
