#include "core/request/task.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/ports/store_calls.h"

static bool concerns(const struct request_task *task, const struct target *target)
{
    return target_concerns(target, task->subject.kind)
           && !(json_flag(task->earlier, "unlisted_only") && store_lists_keys(target->store));
}

static const cJSON *earlier_line(const struct request_task *task, const struct target *target)
{
    const cJSON *lines = json_member(task->earlier, "targets");
    const struct target_id id = lines && lines->child ? target_id(target) : (struct target_id){""};

    FOR_EACH_JSON (line, lines)
        if (text_equal(json_string(line, "id"), id.text))
            return line;
    return NULL;
}

static bool was_blocked(const struct request_task *task)
{
    FOR_EACH_JSON (line, json_member(task->earlier, "targets"))
        if (text_equal(json_string(line, "state"), "blocked"))
            return true;
    return false;
}

bool receipt_covers(const struct request_task *task, const struct store_config *config)
{
    const bool stale = was_blocked(task);

    for (size_t i = 0; i < config->target_count; i++)
        if (concerns(task, &config->targets[i])
            && (stale
                || !text_equal(json_string(earlier_line(task, &config->targets[i]), "state"),
                               "verified")))
            return false;
    return true;
}

static const char *result_name(const struct target *target, enum fate fate, int64_t rows,
                               int64_t shared)
{
    if (fate != FATE_GONE)
        return fate <= FATE_FAILED ? "needs_review" : "to_retry";
    if (!rows)
        return shared ? "shared" : "already_absent";
    return target_erases(target) ? "erased" : "retained";
}

/* Gives the rows that this attempt and the earlier ones have erased. */
static int64_t write_line(const struct request_task *task, const struct target *target, cJSON *line)
{
    static const char *const states[] = {[FATE_HELD] = "blocked",
                                         [FATE_FAILED] = "failed",
                                         [FATE_SET_ASIDE] = "failed",
                                         [FATE_PENDING] = "pending",
                                         [FATE_GONE] = "verified"};
    const struct task_store *store = &task->stores[target->store->number];
    const cJSON *earlier = earlier_line(task, target);
    const bool recounted = store->wanted && !target_erases(target);
    const int64_t now = store->rows ? MAX(store->rows[target->index], 0) : 0;
    const int64_t rows = now + (recounted ? 0 : json_integer(earlier, "rows"));
    const int64_t shared = (store->rows ? store->shared_values[target->index] : 0)
                           + (store->wanted ? 0 : json_integer(earlier, "shared_values"));

    json_add_string(line, "id", target_id(target).text);
    target_to_json(target, line);
    json_add_string(line, "reason", target->reason);
    json_add_string(line, "owner", target->store->owner);
    json_add_string(line, "state", states[store->fate]);
    if (store->fate != FATE_GONE && (task->lacks_truth || store->lacks_truth))
        json_add_string(line, "cause", "truth");
    json_add_string(line, "result", result_name(target, store->fate, rows, shared));
    if (target->pointer)
        json_add_integer(line, "shared_values", shared);
    json_add_integer(line, "rows", rows);
    if (target->includes_others)
        json_add_integer(line, "others_rows",
                         (store->rows ? store->others_rows[target->index] : 0)
                             + json_integer(earlier, "others_rows"));
    if (now && target_erases(target) && store->restorable_until)
        json_add_string(line, "restorable_until", clock_timestamp(store->restorable_until).text);
    else
        json_add_string(line, "restorable_until", json_string(earlier, "restorable_until"));
    return target_erases(target) ? rows : 0;
}

const char *receipt_write(const struct catalog *catalog, const struct request_task *task,
                          struct arena *arena)
{
    cJSON *receipt = cJSON_CreateObject();
    cJSON *lines = cJSON_AddArrayToObject(receipt, "targets");
    int64_t rows = 0;

    for (size_t s = 0; task->subject.kind && s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            if (concerns(task, &catalog->stores[s].targets[i]))
                rows += write_line(task, &catalog->stores[s].targets[i], json_push_object(lines));
    json_add_integer(receipt, "rows", rows);
    json_add_string(receipt, "reason", task->reason);
    if (json_flag(task->earlier, "unlisted_only"))
        cJSON_AddTrueToObject(receipt, "unlisted_only");
    if (task->fate != FATE_GONE && (task->waiting.seen_absent || task->waiting.account.text[0]))
        waiting_state_add(task->waiting, receipt);
    const char *text = json_text(arena, receipt);
    cJSON_Delete(receipt);
    return text;
}
