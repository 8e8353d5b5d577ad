#include "core/report/audit.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/table.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { SHORTEST_HEAD = 12 };

static bool read_head(struct invocation *call, const char **head, struct error *err)
{
    const char *given = option_value(call, "head");

    if (!given)
        return true;
    size_t size = strlen(given);
    text_trim(&given, &size);

    char *digits = arena_copy(&call->arena, given, size);
    for (char *at = digits; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    *head = digits;
    if (size >= SHORTEST_HEAD && size <= 2 * (size_t)HASH_SIZE
        && strspn(digits, "0123456789abcdef") == size)
        return true;
    error_set(err, ERROR_USAGE, "--head takes %d to %d hex digits", SHORTEST_HEAD, 2 * HASH_SIZE);
    return error_hint(err, "Give the head that a run or an earlier audit printed.");
}

static void print_json(const struct audit *audit, const char *noted_head)
{
    cJSON *result = cJSON_CreateObject();

    cJSON_AddBoolToObject(result, "intact", !audit->problem_count);
    json_add_integer(result, "entries", audit->entries);
    json_add_integer(result, "tombstones", audit->tombstones);
    json_add_string(result, "head", audit->entries ? audit->head.text : NULL);
    if (noted_head)
        cJSON_AddBoolToObject(result, "reaches_noted_head", audit->noted_seq > 0);
    json_add_integer(result, "problem_count", (int64_t)audit->problem_count);

    cJSON *problems = cJSON_AddArrayToObject(result, "problems");
    for (size_t i = 0; i < MIN(audit->problem_count, AUDIT_PROBLEMS_KEPT); i++)
        json_push_string(problems, audit->problems[i]);
    json_print(result);
}

static void print_problems(const struct audit *audit)
{
    puts("The evidence has been altered or lost:");
    for (size_t i = 0; i < MIN(audit->problem_count, AUDIT_PROBLEMS_KEPT); i++)
        printf("  %s\n", audit->problems[i]);
    if (audit->problem_count > AUDIT_PROBLEMS_KEPT)
        printf("  and %zu more\n", audit->problem_count - AUDIT_PROBLEMS_KEPT);
}

static void print_intact(const struct audit *audit)
{
    if (!audit->entries) {
        puts("The ledger holds no evidence.");
        return;
    }
    printf("The evidence is intact: %s entr%s and %s tombstone%s.\n",
           number_text(audit->entries).text, audit->entries == 1 ? "y" : "ies",
           number_text(audit->tombstones).text, text_plural(audit->tombstones));
    printf("Head: %s\n", audit->head.text);
    if (audit->noted_seq)
        printf("The noted head is entry %s.\n", number_text(audit->noted_seq).text);
    else
        puts("Keep the head elsewhere: only \"audit --head\" can tell that the end was cut off.");
}

static bool run_audit(struct invocation *call, struct error *err)
{
    const char *noted_head = NULL;
    struct audit audit;

    if (!read_head(call, &noted_head, err) || !invocation_open_ledger(call, ACCESS_READ, err)
        || !audit_evidence(call->session, noted_head, &audit, err))
        return false;
    call->status = audit.problem_count ? STATUS_FAILED : STATUS_DONE;
    if (call->json)
        print_json(&audit, noted_head);
    else if (audit.problem_count)
        print_problems(&audit);
    else if (call->level != LOG_QUIET)
        print_intact(&audit);
    return true;
}

static const struct command_option audit_options[] = {
    {"head", "HASH", "a head noted earlier, which the chain must reach", 0, false},
    {0},
};

const struct command audit_command = {
    .name = "audit",
    .summary = "Check that the evidence is unaltered.",
    .options = audit_options,
    .run = run_audit,
};
