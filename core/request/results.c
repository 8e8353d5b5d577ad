/* What an attempt adds to its receipts. */
#include "core/request/task.h"

#include "base/text.h"
#include "core/discover/coverage.h"
#include "core/evidence/evidence.h"
#include "core/evidence/shares.h"
#include "core/ports/store_calls.h"

#include <string.h>

static bool concerns(const struct request_task *task, const struct target *target)
{
    return target_concerns(target, task->subject.kind)
           && !(json_flag(task->receipt, "unlisted_only") && store_lists_keys(target->store));
}

void results_recall(const struct request_attempt *attempt, struct request_task *task)
{
    static const char *const lists[] = {"dropped_targets", "targets"};

    task->lines = ARENA_NEW(attempt->arena, cJSON *, attempt->session->catalog->target_count);
    task->stale = json_flag(task->receipt, "recheck");
    for (size_t i = 0; i < LENGTH(lists); i++) {
        for (cJSON *line = json_list(task->receipt, lists[i])->child; line; line = line->next) {
            const struct target *target = scope_target_of(attempt->scope, line);

            if (target)
                task->lines[target->number] = line;
            task->stale |= text_equal(json_string(line, "state"), "blocked");
        }
    }
}

bool results_cover(const struct request_task *task, const struct store_config *config)
{
    for (size_t i = 0; i < config->target_count; i++)
        if (concerns(task, &config->targets[i])
            && (task->stale
                || !text_equal(json_string(task->lines[config->targets[i].number], "state"),
                               "verified")))
            return false;
    return true;
}

void results_note_gaps(const struct request_attempt *attempt, struct store *store)
{
    cJSON **gaps = &attempt->gaps[store->config->number];

    *gaps = *gaps ? *gaps : cJSON_CreateArray();
    if (store->targets)
        coverage_add_gaps(store->config, store->targets->schema, *gaps);
    if (store->blind_spot)
        coverage_add_gap(*gaps, store->config, store->config->name, NULL, NULL,
                         store->blind_spot->reason);
}

struct outcome_reader {
    const struct request_attempt *attempt;
    struct set subjects; /* numbers the tasks, by their tombstones in hex */
    struct request_task **tasks;
};

static bool read_outcome(void *context, const struct entry *entry, const cJSON *body,
                         struct error *err)
{
    const struct outcome_reader *reader = context;
    const char *until = json_string(body, "restorable_until");
    size_t number = 0;

    (void)err;
    FOR_EACH_JSON (subject, json_member(body, "shares")) {
        if (!set_find(&reader->subjects, subject->string, strlen(subject->string), &number)
            || entry->seq <= json_integer(reader->tasks[number]->receipt, "counted_through"))
            continue;
        FOR_EACH_JSON (member, subject) {
            share_add(reader->tasks[number]->went, member->string, share_read(member));
            if (until)
                json_set_string(reader->tasks[number]->copies_until, member->string, until);
        }
    }
    return true;
}

bool results_count(const struct request_attempt *attempt, struct error *err)
{
    struct session *session = attempt->session;
    struct outcome_reader reader = {
        attempt, .tasks = ARENA_NEW(attempt->arena, struct request_task *, attempt->count)};
    struct entry_filter filter = {
        .job = session->catalog->job, .kind = "outcome", .after_seq = INT64_MAX};

    for (struct request_task *task = attempt->tasks; task < attempt->tasks + attempt->count;
         task++) {
        if (!task->takes_part || !task->subject.kind)
            continue;
        const struct hash hash = session_hash(session, &task->subject);
        const struct hash_text text = hash_to_text(&hash);
        reader.tasks[set_add(&reader.subjects, text.text, strlen(text.text))] = task;
        filter.after_seq = MIN(filter.after_seq, json_integer(task->receipt, "counted_through"));
    }
    filter.before_seq = session->head_seq + 1;
    const bool ok = evidence_each(session, filter, read_outcome, &reader, err);
    set_free(&reader.subjects);
    return ok;
}

static const char *result_name(const struct target *target, enum fate fate, int64_t rows,
                               int64_t shared)
{
    if (fate == FATE_SENT)
        return "pending";
    if (fate != FATE_GONE)
        return fate <= FATE_FAILED ? "needs_review" : "to_retry";
    if (!rows)
        return shared ? "shared" : "already_absent";
    return target_erases(target) ? "erased" : "retained";
}

static cJSON *new_line(const struct request_task *task, const struct target *target)
{
    static const char *const states[] = {
        [FATE_HELD] = "blocked",    [FATE_FAILED] = "failed", [FATE_SET_ASIDE] = "failed",
        [FATE_PENDING] = "pending", [FATE_SENT] = "pending",  [FATE_GONE] = "verified"};
    const struct task_store *store = &task->stores[target->store->number];
    const cJSON *earlier = task->lines[target->number];
    const struct target_id id = target_id(target);
    const struct share went = share_read(json_member(task->went, id.text));
    const char *until = json_string(task->copies_until, id.text);
    const int64_t retained = store->retained ? MAX(store->retained[target->index], 0) : 0;
    const bool recounted = store->wanted && (store->retained || store->fate == FATE_GONE);
    const int64_t rows =
        recounted && !target_erases(target) ? retained : json_integer(earlier, "rows") + went.rows;
    const int64_t shared = MAX(store->retained ? store->shared_values[target->index] : 0,
                               json_integer(earlier, "shared_values"));
    cJSON *line = cJSON_CreateObject();

    json_add_string(line, "id", id.text);
    target_to_json(target, line);
    json_add_string(line, "reason", target->reason);
    json_add_string(line, "owner", target->store->owner);
    json_add_string(line, "state", states[store->fate]);
    if (store->fate != FATE_GONE && (task->lacks_truth || store->lacks_truth))
        json_add_string(line, "cause", "truth");
    /* Nothing that blocks a request takes back what a provider has been sent. */
    const bool stays_sent =
        store->fate == FATE_HELD && text_equal(json_string(earlier, "result"), "pending");
    json_add_string(line, "result",
                    result_name(target, stays_sent ? FATE_SENT : store->fate, rows, shared));
    if (target->pointer)
        json_add_integer(line, "shared_values", shared);
    json_add_integer(line, "rows", rows);
    if (target->includes_others)
        json_add_integer(line, "others_rows",
                         json_integer(earlier, "others_rows") + went.others_rows);
    json_add_string(line, "restorable_until",
                    until ? until : json_string(earlier, "restorable_until"));
    return line;
}

static void write_lines(const struct request_attempt *attempt, struct request_task *task)
{
    const struct catalog *catalog = attempt->session->catalog;
    cJSON *lines = cJSON_CreateArray();
    cJSON *dropped = cJSON_CreateArray();

    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++) {
            const struct target *target = &catalog->stores[s].targets[i];

            if (concerns(task, target) && (!attempt->freezes || target->freezes))
                cJSON_AddItemToArray(lines, new_line(task, target));
            else if (task->lines[target->number])
                cJSON_AddItemToArray(lines, cJSON_Duplicate(task->lines[target->number], true));
        }
    }
    FOR_EACH_JSON (line, json_member(task->receipt, "dropped_targets")) {
        if (scope_target_of(attempt->scope, line))
            continue;
        cJSON *copy = cJSON_Duplicate(line, true);
        const struct share went = share_read(json_member(task->went, json_string(line, "id")));
        json_set(copy, "rows", NULL);
        json_add_integer(copy, "rows", json_integer(line, "rows") + went.rows);
        cJSON_AddItemToArray(dropped, copy);
    }
    json_set(task->receipt, "targets", lines);
    json_set(task->receipt, "dropped_targets", dropped);
}

/* A store that was not opened has the gaps that earlier attempts and nights have seen. */
static void write_gaps(const struct request_attempt *attempt, cJSON *receipt)
{
    const struct catalog *catalog = attempt->session->catalog;
    cJSON *gaps = cJSON_CreateArray();

    for (size_t s = 0; s < catalog->store_count; s++) {
        FOR_EACH_JSON (gap, attempt->gaps[s])
            cJSON_AddItemToArray(gaps, cJSON_Duplicate(gap, true));
        if (attempt->gaps[s])
            continue;
        FOR_EACH_JSON (gap, json_member(receipt, "gaps"))
            if (text_equal(json_string(gap, "store"), catalog->stores[s].name))
                cJSON_AddItemToArray(gaps, cJSON_Duplicate(gap, true));
        scope_add_known_gaps(attempt->job_state, &catalog->stores[s], gaps);
    }
    json_set(receipt, "gaps", gaps);
}

static void write_rows(const struct session *session, struct request_task *task)
{
    int64_t rows = json_integer(task->receipt, "rows");

    if (!text_equal(json_string(json_member(task->receipt, "last_attempt"), "run"), session->id)) {
        json_set(task->receipt, "last_attempt", cJSON_CreateObject());
        json_add_string(json_member(task->receipt, "last_attempt"), "run", session->id);
        cJSON_AddObjectToObject(json_member(task->receipt, "last_attempt"), "shares");
    }
    FOR_EACH_JSON (member, task->went) {
        rows += share_read(member).rows;
        share_add(json_member(json_member(task->receipt, "last_attempt"), "shares"), member->string,
                  share_read(member));
    }
    json_set(task->receipt, "rows", NULL);
    json_add_integer(task->receipt, "rows", rows);
    json_set_integer(task->receipt, "counted_through", session->head_seq);
}

bool results_write(const struct request_attempt *attempt, struct request_task *task,
                   struct error *err)
{
    if (!scope_note_dropped(attempt->scope, task->request, task->receipt, err))
        return false;
    if (!task->subject.kind)
        return true;
    results_recall(attempt, task);
    write_lines(attempt, task);
    write_gaps(attempt, task->receipt);
    write_rows(attempt->session, task);
    return true;
}
