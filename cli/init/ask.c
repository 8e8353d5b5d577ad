#include "cli/init/ask.h"

#include "base/log.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum answer { ANSWER_YES = 'y', ANSWER_UNLINK = 'u', ANSWER_IGNORE = 'i', ANSWER_SKIP = 's' };

bool ask_has_terminal(void)
{
    if (!isatty(STDIN_FILENO))
        log_warning("--ask needs a terminal, so the questions stay in the draft");
    return isatty(STDIN_FILENO);
}

/* A table's name may hold anything. */
static void show(const char *label, const char *question)
{
    SCOPED(buffer) text = {0};

    buffer_printf(&text, "%s: %s", label, question);
    for (size_t i = 0; i < text.size; i++)
        if (iscntrl((unsigned char)text.bytes[i]))
            text.bytes[i] = '?';
    fprintf(stderr, "\n%s\n", text.bytes);
}

/* An empty line is no answer: a held key must not accept a row of deletes. */
static enum answer read_answer(const char *letters, const char *choices)
{
    char *line = NULL;
    size_t capacity = 0;
    int letter = 0;

    while (!letter || !strchr(letters, letter)) {
        fprintf(stderr, "  %s? ", choices);
        letter = getline(&line, &capacity, stdin) < 0
                     ? ANSWER_SKIP
                     : tolower((unsigned char)line[strspn(line, " \t")]);
    }
    free(line);
    return (enum answer)letter;
}

void ask_about_subjects(cJSON *subjects)
{
    for (cJSON *subject = subjects->child; subject && !feof(stdin); subject = subject->next) {
        if (!json_string(subject, "review"))
            continue;
        show(subject->string, json_string(subject, "review"));
        if (read_answer("ys", "[y]es, [s]kip") == ANSWER_YES)
            cJSON_DeleteItemFromObjectCaseSensitive(subject, "review");
    }
}

static void ask_about(struct proposal *proposal)
{
    const bool unlinks = proposal->can_unlink && proposal->action != ACTION_UNLINK;
    SCOPED(buffer) choices = {0};

    buffer_printf(
        &choices, "[y]es, %s%s; %s[i]gnore the column; [s]kip", action_names[proposal->action],
        proposal->includes_others ? ", also others' rows" : "", unlinks ? "[u]nlink; " : "");
    show(proposal->label, proposal->question);
    const enum answer answer = read_answer(unlinks ? "yuis" : "yis", choices.bytes);
    if (answer == ANSWER_SKIP)
        return;
    proposal->question = NULL;
    if (answer == ANSWER_IGNORE) {
        proposal->advice = ADVICE_IGNORE;
        proposal->note = "answered so when the catalog was drafted";
    } else if (answer == ANSWER_UNLINK) {
        proposal->action = ACTION_UNLINK;
        proposal->includes_others = false;
        proposal->assignment_count = 0;
        proposal->reason = NULL;
    }
}

static bool deletes_from(const struct proposals *proposals, size_t table)
{
    for (const struct proposal *item = proposals->items; item < proposals->items + proposals->count;
         item++)
        if (item->table == table && item->advice == ADVICE_TARGET && item->action == ACTION_DELETE
            && !(item->parent.table && item->parent_table == table))
            return true;
    return false;
}

/* Children would otherwise follow the rows that are now only unlinked. */
static void drop_children(struct proposals *proposals, size_t table)
{
    if (deletes_from(proposals, table))
        return;
    for (size_t i = 0; i < proposals->count; i++) {
        struct proposal *child = &proposals->items[i];

        if (child->advice != ADVICE_TARGET || !child->parent.table || child->parent_table != table)
            continue;
        child->advice = ADVICE_NONE;
        if (child->action == ACTION_DELETE)
            drop_children(proposals, child->table);
    }
}

void ask_about_targets(struct proposals *proposals)
{
    for (size_t i = 0; i < proposals->count && !feof(stdin); i++) {
        struct proposal *proposal = &proposals->items[i];
        const bool deleted = proposal->action == ACTION_DELETE;

        if (proposal->advice != ADVICE_TARGET || !proposal->question)
            continue;
        ask_about(proposal);
        if (deleted && (proposal->advice != ADVICE_TARGET || proposal->action != ACTION_DELETE))
            drop_children(proposals, proposal->table);
    }
}
