#include "base/text.h"
#include "cli/key_list.h"
#include "cli/listings.h"
#include "core/evidence/holds.h"
#include "core/report/erasures.h"

#include <stdio.h>
#include <string.h>

/* The holds in force on the listed subjects, for one reason or for any. */
struct listed_holds {
    struct legal_holds holds;
    size_t *subjects; /* by hold */
    bool *held;       /* by subject */
};

static bool find_holds(struct invocation *call, const struct key_list *list, const char *reason,
                       struct listed_holds *found, struct error *err)
{
    SCOPED(set) hashes = {0};
    size_t count = 0;

    if (!holds_in_force(call->session, &call->arena, &found->holds, err))
        return false;
    for (size_t i = 0; i < list->subject_count; i++) {
        const struct hash hash = session_hash(call->session, &list->subjects[i]);

        set_add(&hashes, hash_to_text(&hash).text, 2 * sizeof hash);
    }
    found->subjects = ARENA_NEW(&call->arena, size_t, found->holds.count);
    found->held = ARENA_NEW(&call->arena, bool, list->subject_count);
    for (size_t i = 0; i < found->holds.count; i++) {
        const struct legal_hold hold = found->holds.items[i];

        if (!set_find(&hashes, hold.subject, strlen(hold.subject), &found->subjects[count])
            || (reason && !text_equal(reason, hold.reason)))
            continue;
        found->held[found->subjects[count]] = true;
        found->holds.items[count++] = hold;
    }
    found->holds.count = count;
    return true;
}

static void print_result(struct invocation *call, const struct key_list *list,
                         const struct listed_holds *found, const char *state, size_t under_way)
{
    size_t *positions = ARENA_NEW(&call->arena, size_t, list->subject_count);
    cJSON *result = cJSON_CreateObject();

    for (size_t i = list->count; i--;)
        positions[list->keys[i].subject] = list->keys[i].position;
    json_add_string(result, "state", state);
    json_add_integer(result, "batches_under_way", (int64_t)under_way);
    cJSON *holds = cJSON_AddArrayToObject(result, "holds");
    for (size_t i = 0; i < found->holds.count; i++) {
        cJSON *item = json_push_object(holds);

        json_add_integer(item, "position", (int64_t)positions[found->subjects[i]]);
        hold_to_json(&found->holds.items[i], item);
    }
    if (call->json) {
        json_print(result);
        return;
    }
    if (call->level != LOG_QUIET) {
        printf("Legal holds %s: %s.\n", state, number_text((int64_t)found->holds.count).text);
        fields_print_table(holds, hold_fields.items, hold_fields.count, ROWS_SHOWN);
    }
    cJSON_Delete(result);
}

static bool warn_of_erased(const struct invocation *call, const struct key_list *list,
                           struct error *err)
{
    SCOPED(erasure_history) history = {0};
    SCOPED(bits) erased = {0};

    if (!erasure_history_read(&history, call->session, list->subjects, list->subject_count, err))
        return false;
    for (size_t i = 0; i < history.batches.count; i++)
        if (!history.batches.items[i].undone_at)
            bits_add(&erased, history.batches.items[i].subject);
    if (erased.count)
        log_warning("%lu of these subjects had been erased before the hold; \"orphan-sweep find\" "
                    "says when, and until when backups have the rows",
                    (unsigned long)erased.count);
    if (history.frozen.count)
        log_warning("%lu of these subjects had lost rows to a freeze before the hold",
                    (unsigned long)history.frozen.count);
    if (history.sent.count)
        log_warning("a provider has been sent the erasure of %lu of these subjects, and knows "
                    "nothing of the hold; ask it to stop",
                    (unsigned long)history.sent.count);
    return true;
}

static bool place(struct invocation *call, const struct key_list *list, const char *reason,
                  int64_t duration_ms, struct error *err)
{
    struct listed_holds found;
    size_t under_way = 0;

    if (!holds_place(call->session, list->subjects, list->subject_count, reason, duration_ms, err))
        return false;
    if (!holds_await_batches(call->session, &under_way, err) || !warn_of_erased(call, list, err)
        || !find_holds(call, list, reason, &found, err))
        return error_context(err, "the hold is in force, but");
    if (under_way)
        log_warning("the hold is in force, but %zu batch%s that began before it may still take "
                    "effect; look at \"orphan-sweep find\" when the run has ended",
                    under_way, under_way == 1 ? "" : "es");
    print_result(call, list, &found, "placed", under_way);
    return true;
}

static bool lift(struct invocation *call, const struct key_list *list, const char *reason,
                 struct error *err)
{
    struct listed_holds found;

    for (bool conflict = true; conflict;) {
        if (!find_holds(call, list, reason, &found, err))
            return false;
        for (const struct listed_key *key = list->keys; key < list->keys + list->count; key++) {
            if (found.held[key->subject])
                continue;
            error_set(err, ERROR_USAGE, "%s is under no legal hold%s, so nothing was lifted",
                      key->place, reason ? " for that reason" : "");
            return error_hint(err, "\"orphan-sweep status\" lists the holds in force.");
        }
        if (!holds_end(call->session, found.holds, "lifted", &conflict, err))
            return false;
    }
    print_result(call, list, &found, "lifted", 0);
    return true;
}

static bool legal_hold(struct invocation *call, struct error *err)
{
    const bool lifts = option_given(call, "lift");
    const char *reason = NULL;
    int64_t duration_ms = 0;
    struct key_list list;

    if (!option_text(call, "reason", &reason, err)
        || !option_duration(call, "for", &duration_ms, err))
        return false;
    if (option_given(call, "for") && (lifts || !duration_ms))
        return error_set(err, ERROR_USAGE, lifts ? "--lift takes no --for" : "--for must not be 0");
    if (!lifts && !reason)
        return error_set(err, ERROR_USAGE, "\"legal-hold\" needs --reason TEXT, or --lift");
    return key_list_read(call, &list, err) && invocation_open_ledger(call, ACCESS_CREATE, err)
           && (lifts ? lift(call, &list, reason, err)
                     : place(call, &list, reason, duration_ms, err));
}

static const struct command_option options[] = {
    {"subject", "KIND", "the kind of subject, if the catalog has several", 0, false},
    {"reason", "TEXT", "why; kept in the evidence, so name a case and no person", 0, false},
    {"for", "DURATION", "let it end by itself, such as after 90d", 0, false},
    {"lift", NULL, "end their holds; with --reason, only that one", 0, false},
    {0},
};

const struct command legal_hold_command = {
    .name = "legal-hold",
    .operands = "KEY...",
    .summary = "Keep every row that names these subjects as it is.",
    .options = options,
    .least_operands = 1,
    .most_operands = OPERANDS_ANY,
    .run = legal_hold,
};
