/* Whole small files. Never use these on a SQLite database: closing a second descriptor would drop
 * the process's locks on it. */
#pragma once

#include "base/error.h"

#include "base/arena.h"

#include <sys/types.h>

/* Reads text of at most `limit` bytes, without its byte order mark. Errors give only the cause. */
bool file_read(struct arena *arena, const char *path, size_t limit, char **text, size_t *size,
               struct error *err);

enum file_policy { FILE_REPLACE, FILE_KEEP_EXISTING };

/* Makes the file appear whole or not at all. Errors give only the cause. */
bool file_publish(const char *path, const char *text, mode_t mode, enum file_policy policy,
                  struct error *err);
