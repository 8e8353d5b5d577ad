#include "cli/command.h"

/* In the order of the help. */
/* clang-format off */
const struct command *const commands[] = {
    &run_command,
    &status_command,
    &report_command,
    &audit_command,
    &pause_command,
    &resume_command,
    &init_command,
    &discover_command,
    &check_command,
    &find_command,
    &erase_command,
    &replay_command,
    &filter_command,
    NULL,
};
/* clang-format on */
