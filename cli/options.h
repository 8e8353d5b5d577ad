/* The command line and its help, both from the commands' tables. */
#pragma once

#include "cli/command.h"

/* Leaves `command` NULL if none is named. */
bool options_parse(struct invocation *call, int count, char **words, struct error *err);

/* Fails if the command has too few or too many operands. */
bool options_check_operands(const struct invocation *call, struct error *err);

/* For one command, or for the program if it is NULL. */
void options_print_help(const struct command *command);
