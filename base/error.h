/* Why a step failed. A message names the object and ends with the cause; a hint says what to do.
 * Neither may hold a key, a row's contents or a server's own words about them. Credentials that
 * error_conceal() knows are blanked as a second line of defence. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum error_kind {
    ERROR_PERMANENT, /* trying again at once would not help */
    ERROR_TRANSIENT, /* worth a retry */
    ERROR_BUSY,      /* waited for, in vain: worth a later run */
    ERROR_TOO_LARGE, /* less work at a time may succeed */
    ERROR_USAGE,     /* the command line, catalog or ledger is unfit */
    ERROR_CATALOG,   /* a store has found an expression of the catalog unfit */
    ERROR_BLOCKED,   /* a person must look */
    ERROR_STOPPED,   /* a signal, the time limit or a lost lease */
};

struct error {
    enum error_kind kind;
    bool denied;   /* a privilege is missing */
    bool upstream; /* the fault lies with a system that the step asked, not the one it worked on */
    int64_t retry_after_ms;
    char message[768];
    char hint[512];
};

/* These three give false, so that a step can end with `return error_set(...)`. The macros show
 * that to the compiler and the analyzer. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())
#define error_hint(...) (error_format_hint(__VA_ARGS__), error_false())
#define error_context(...) (error_format_context(__VA_ARGS__), error_false())

static inline bool error_false(void)
{
    return false;
}

void error_format(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
void error_format_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Puts "context: " before the message. */
void error_format_context(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* The kind's name in the evidence. */
const char *error_class(const struct error *err);

/* Remembers a credential for the life of the process. */
void error_conceal(const char *secret);
