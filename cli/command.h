/* A command of the program. Each has its own file, and its place in the table of options.c. */
#pragma once

#include "base/log.h"
#include "core/catalog/catalog.h"
#include "core/evidence/session.h"

enum status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_BLOCKED,
    STATUS_BUSY,
};

/* A table of these ends with a zeroed one. */
struct command_option {
    const char *name;
    const char *argument; /* its name in the help; NULL for a flag */
    const char *help;
    char letter;
    bool repeats; /* otherwise a second value is a usage error */
};

struct given_option {
    const char *name;
    const char *value;
};

struct invocation {
    const struct command *command;
    struct given_option *options; /* in the order given */
    size_t option_count;
    char *const *operands;
    size_t operand_count;
    bool json;
    enum log_level level;
    const struct catalog *catalog; /* loaded, unless the command does without */
    struct session *session;
    enum status status; /* starts as STATUS_DONE */
    struct arena arena;
};

enum { OPERANDS_ANY = -1 };

struct command {
    const char *name;
    const char *operands; /* as the help writes them, or NULL */
    const char *summary;
    const struct command_option *options; /* or NULL */
    int least_operands;
    int most_operands;
    bool without_catalog;

    /* After false, main prints the error and takes the status from its kind. */
    bool (*run)(struct invocation *call, struct error *err);
};

bool option_given(const struct invocation *call, const char *name);

/* NULL if the option was not given. */
const char *option_value(const struct invocation *call, const char *name);

/* Leaves `ms` alone if the option was not given. */
bool option_duration(const struct invocation *call, const char *name, int64_t *ms,
                     struct error *err);

/* For a text that the ledger is to keep; NULL if the option was not given. */
bool option_text(const struct invocation *call, const char *name, const char **text,
                 struct error *err);

/* Sets `session`, even after a failure. main closes it. */
bool invocation_open_ledger(struct invocation *call, enum access access, struct error *err);
