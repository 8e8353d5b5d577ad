#include "cli/options.h"

#include "base/text.h"
#include "cli/table.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_LONG_CODE = 256 };

extern const struct command run_command, status_command, report_command, audit_command,
    pause_command, resume_command, init_command, discover_command, check_command, find_command,
    erase_command, legal_hold_command, undo_command, replay_command, filter_command;

/* In the order of the help. */
static const struct command *const commands[] = {
    &run_command,   &status_command, &report_command, &audit_command,
    &pause_command, &resume_command, &init_command,   &discover_command,
    &check_command, &find_command,   &erase_command,  &legal_hold_command,
    &undo_command,  &replay_command, &filter_command, NULL};

static const struct command_option global_options[] = {
    {"catalog", "FILE", "else $ORPHAN_SWEEP_CATALOG, else /etc/orphan-sweep/catalog.json", 'c',
     false},
    {"json", NULL, "print the result as JSON", 0, false},
    {"quiet", NULL, "print only what needs attention", 'q', false},
    {"verbose", NULL, "say what is being done", 'v', false},
    {"help", NULL, "print this help, or a command's", 'h', false},
    {"version", NULL, "print the version", 0, false},
    {0},
};

/* The options that may stand at one place, also in getopt's terms. */
struct option_grammar {
    struct command_option *options;
    size_t count;
    struct option *longs;
    const char *letters;
};

static struct option_grammar make_grammar(struct invocation *call)
{
    const struct command_option *tables[] = {global_options,
                                             call->command ? call->command->options : NULL};
    struct option_grammar grammar = {0};
    struct buffer letters = {0};

    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const struct command_option *option = tables[i]; option && option->name; option++)
            *ARENA_PUSH(&call->arena, grammar.options, grammar.count) = *option;
    grammar.longs = ARENA_NEW(&call->arena, struct option, grammar.count + 1);
    buffer_puts(&letters, call->command ? ":" : "+:");
    for (size_t i = 0; i < grammar.count; i++) {
        const struct command_option *option = &grammar.options[i];

        grammar.longs[i] =
            (struct option){option->name, option->argument ? required_argument : no_argument, NULL,
                            FIRST_LONG_CODE + (int)i};
        if (option->letter)
            buffer_printf(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    grammar.letters = buffer_finish(&letters, &call->arena);
    return grammar;
}

static bool hint_at_help(const struct invocation *call, struct error *err)
{
    return error_hint(err, "See \"orphan-sweep %s%s--help\".",
                      call->command ? call->command->name : "", call->command ? " " : "");
}

static bool refuse_option(struct invocation *call, const struct option_grammar *grammar,
                          const char *word, struct error *err)
{
    const char *name = arena_copy(&call->arena, word, strcspn(word, "="));
    struct nearest nearest = {.wanted = name + strspn(name, "-")};

    for (size_t i = 0; i < grammar->count; i++)
        text_consider(&nearest, grammar->options[i].name);
    if (text_equal(nearest.name, nearest.wanted))
        error_set(err, ERROR_USAGE, "option \"%s\" takes no value", name);
    else if (text_starts(name, "--"))
        error_set(err, ERROR_USAGE, "unknown option \"%s\"; the nearest is \"--%s\"", name,
                  nearest.name);
    else
        error_set(err, ERROR_USAGE, "unknown option \"-%c\"", optopt);
    return hint_at_help(call, err);
}

static const struct command_option *option_of_code(const struct option_grammar *grammar, int code)
{
    for (size_t i = 0; i < grammar->count; i++)
        if (code == FIRST_LONG_CODE + (int)i || code == grammar->options[i].letter)
            return &grammar->options[i];
    return NULL;
}

static bool read_options(struct invocation *call, int count, char **words, struct error *err)
{
    const struct option_grammar grammar = make_grammar(call);
    int code = 0;

    optind = 0;
    while ((code = getopt_long(count, words, grammar.letters, grammar.longs, NULL)) != -1) {
        const struct command_option *option = option_of_code(&grammar, code);
        const bool value_apart = option && option->argument && optarg == words[optind - 1];
        const char *word = words[optind - 1 - value_apart];

        if (code == ':')
            return error_set(err, ERROR_USAGE, "option \"%s\" needs a value", word);
        if (!option)
            return refuse_option(call, &grammar, optopt && optopt < FIRST_LONG_CODE ? "-" : word,
                                 err);
        /* An abbreviation would stop working on the day that a second option shared it. */
        if (code >= FIRST_LONG_CODE && !text_starts(word + 2, option->name))
            return refuse_option(call, &grammar, word, err);
        if (option->argument && !*optarg)
            return error_set(err, ERROR_USAGE, "option \"--%s\" is empty", option->name);
        if (option->argument && !option->repeats && option_given(call, option->name))
            return error_set(err, ERROR_USAGE, "option \"--%s\" is given twice", option->name);
        *ARENA_PUSH(&call->arena, call->options, call->option_count) =
            (struct given_option){option->name, option->argument ? optarg : ""};
    }
    return true;
}

static bool choose_command(struct invocation *call, const char *name, struct error *err)
{
    struct nearest nearest = {.wanted = name};

    for (const struct command *const *command = commands; *command; command++) {
        if (text_equal((*command)->name, name)) {
            call->command = *command;
            return true;
        }
        text_consider(&nearest, (*command)->name);
    }
    error_set(err, ERROR_USAGE, "unknown command \"%s\"; the nearest is \"%s\"", name,
              nearest.name);
    return hint_at_help(call, err);
}

bool options_parse(struct invocation *call, int count, char **words, struct error *err)
{
    if (!read_options(call, count, words, err))
        return false;
    if (optind < count) {
        words += optind;
        count -= optind;
        if (!choose_command(call, words[0], err) || !read_options(call, count, words, err))
            return false;
        call->operands = words + optind;
        call->operand_count = (size_t)(count - optind);
    }
    call->json = option_given(call, "json");
    if (option_given(call, "verbose"))
        call->level = LOG_VERBOSE;
    else if (option_given(call, "quiet"))
        call->level = LOG_QUIET;
    return true;
}

bool options_check_operands(const struct invocation *call, struct error *err)
{
    const struct command *command = call->command;
    const int count = (int)call->operand_count;

    if (count >= command->least_operands
        && (command->most_operands == OPERANDS_ANY || count <= command->most_operands))
        return true;
    error_set(err, ERROR_USAGE, "\"%s\" takes %s", command->name,
              command->operands ? command->operands : "only options");
    return hint_at_help(call, err);
}

static void print_options(const char *title, const struct command_option *options)
{
    struct text_table table = {.alignment = "ll"};

    for (const struct command_option *option = options; option->name; option++) {
        const char letter[] = {'-', option->letter, ',', '\0'};

        table_cell(&table, "  %3s --%s %s", option->letter ? letter : "", option->name,
                   option->argument ? option->argument : "");
        table_cell(&table, "%s", option->help);
    }
    printf("\n%s:\n", title);
    table_print(&table);
}

static void print_commands(void)
{
    struct text_table table = {.alignment = "ll"};

    puts("Usage: orphan-sweep [-c CATALOG] COMMAND [OPTIONS]\n\n"
         "Finds the rows that deleted accounts left behind, erases them and proves it.\n\n"
         "Commands:");
    for (const struct command *const *command = commands; *command; command++) {
        table_cell(&table, "  %s", (*command)->name);
        table_cell(&table, "%s", (*command)->summary);
    }
    table_print(&table);
}

void options_print_help(const struct command *command)
{
    if (command) {
        printf("Usage: orphan-sweep %s [OPTIONS]%s%s\n\n%s\n", command->name,
               command->operands ? " " : "", command->operands ? command->operands : "",
               command->summary);
        if (command->options)
            print_options("Options", command->options);
    } else {
        print_commands();
    }
    print_options("Options of every command", global_options);
    puts("\nExit status: 0 done, 1 a retry may finish it, 2 bad usage or catalog,\n"
         "3 a person must look, 4 another run is at work. See orphan-sweep(1).");
}
