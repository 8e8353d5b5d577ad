/* Runs a program to its end, without a shell, in a process group of its own. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { PROCESS_OUTPUT_LIMIT = 16 << 20 };

struct process {
    char *const *argv;
    const char *folder; /* its working directory */
    int64_t timeout_ms;
};

/* True if it exited with status 0. Status 75 (EX_TEMPFAIL) and the timeout, at which the whole
 * group is killed, are ERROR_TRANSIENT. Its stderr is discarded, since it may quote keys. */
bool process_run(const struct process *process, const char *input, struct buffer *output,
                 struct error *err);
