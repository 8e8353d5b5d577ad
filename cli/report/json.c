#include "cli/report/report.h"

#include "core/report/calendar.h"

static void add_pace(cJSON *object, const char *name, struct pace pace)
{
    const int64_t thousandths = (int64_t)(pace_per_day(pace) * 1000 + 0.5);

    cJSON_AddNumberToObject(object, name, (double)thousandths / 1000);
}

static void add_target(cJSON *targets, const struct target_total *target)
{
    cJSON *item = json_push_object(targets);

    json_add_string(item, "store", target->store);
    json_add_string(item, "target", target->name);
    json_add_string(item, "column", target->column);
    json_add_string(item, "action", action_names[target->action]);
    json_add_string(item, "reason", target->reason);
    json_add_string(item, "owner", target->owner);
    json_add_integer(item, "orphan_subjects", target->subjects);
    json_add_integer(item, "rows", target->rows[ORIGIN_SWEEP]);
    json_add_integer(item, "others_rows", target->others_rows);
    json_add_integer(item, "dangling_rows", target->dangling_rows);
    json_add_integer(item, "request_rows", target->rows[ORIGIN_REQUEST]);
    json_add_integer(item, "replay_rows", target->rows[ORIGIN_REPLAY]);
    json_add_string(item, "rising_since",
                    target->rising_since ? calendar_day_name(target->rising_since).text : NULL);
}

static void add_store(cJSON *stores, const struct store_total *store)
{
    static const char *const names[] = {
        [ACTION_DELETE] = "deleted_rows",       [ACTION_UNLINK] = "unlinked_rows",
        [ACTION_ANONYMIZE] = "anonymized_rows", [ACTION_SCRUB] = "scrubbed_rows",
        [ACTION_RETAIN] = "retained_rows",
    };
    cJSON *item = json_push_object(stores);

    json_add_string(item, "store", store->name);
    json_add_string(item, "owner", store->owner);
    json_add_integer(item, "orphan_subjects", store->subjects);
    for (size_t i = 0; i < LENGTH(names); i++)
        json_add_integer(item, names[i], store->rows[i]);
    json_add_string(item, "restorable_until", store->restorable_until);
}

static void add_requests(cJSON *object, const struct quarter *quarter)
{
    cJSON *requests = cJSON_AddObjectToObject(object, "requests");

    json_add_integer(requests, "accepted", quarter->requests.accepted);
    json_add_integer(requests, "verified", quarter->requests.verified);
    json_add_integer(requests, "failed", quarter->requests.failed);
    json_add_integer(requests, "cancelled", quarter->requests.cancelled);
    json_add_integer(requests, "rows", quarter->rows[ORIGIN_REQUEST]);
    json_add_integer(requests, "longest_seconds", quarter->requests.longest_seconds);
}

static void add_quarter(cJSON *quarters, const struct quarter *quarter)
{
    cJSON *item = json_push_object(quarters);

    json_add_string(item, "quarter", calendar_quarter_name(quarter->number).text);
    json_add_integer(item, "runs", quarter->runs);
    json_add_integer(item, "verified_days", quarter->days[NIGHT_VERIFIED]);
    json_add_integer(item, "missed_days", quarter->days[NIGHT_MISSED]);
    json_add_integer(item, "blocked_days", quarter->days[NIGHT_BLOCKED]);
    json_add_integer(item, "failed_days", quarter->days[NIGHT_FAILED]);
    json_add_integer(item, "orphan_subjects", quarter->subjects);
    json_add_integer(item, "backlog_subjects", quarter->backlog);
    json_add_integer(item, "rows", quarter->rows[ORIGIN_SWEEP]);
    json_add_integer(item, "replay_rows", quarter->rows[ORIGIN_REPLAY]);
    json_add_integer(item, "undone_subjects", quarter->undone_subjects);
    json_add_integer(item, "undone_rows", quarter->undone_rows);
    json_add_instant(item, "undo_until", quarter->undo_until);
    add_pace(item, "subjects_per_day", quarter->pace);
    json_add_string(item, "trend", trend_names[quarter->trend]);
    add_requests(item, quarter);

    cJSON *stores = cJSON_AddArrayToObject(item, "stores");
    cJSON *targets = cJSON_AddArrayToObject(item, "targets");
    for (size_t i = 0; i < quarter->store_count; i++)
        add_store(stores, &quarter->stores[i]);
    for (size_t i = 0; i < quarter->target_count; i++)
        add_target(targets, &quarter->targets[i]);
}

/* Each is present only if it has something to tell, so that an empty report stays empty. */
static void add_outstanding(cJSON *object, const struct report *report)
{
    const struct job_status *job_status = &report->job_status;
    const struct request *oldest = job_status->oldest_open;

    json_set_flag(object, "ledger_lost", report->lost);
    if (report->undo_seconds)
        json_add_integer(cJSON_AddObjectToObject(object, "undo"), "keep_seconds",
                         report->undo_seconds);
    if (report->holds->child)
        json_set(object, "legal_holds", cJSON_Duplicate(report->holds, true));
    if (!job_status->requests.count)
        return;
    cJSON *requests = cJSON_AddObjectToObject(object, "requests");
    json_add_integer(requests, "open",
                     (int64_t)(job_status->requests.count - job_status->failed_requests));
    json_add_integer(requests, "failed", (int64_t)job_status->failed_requests);
    json_add_integer(requests, "overdue", (int64_t)job_status->overdue_requests);
    json_add_string(requests, "oldest_open", oldest ? oldest->id : NULL);
    json_add_instant(requests, "oldest_open_since", oldest ? oldest->received_at : 0);
    json_set(requests, "by_age", cJSON_Duplicate(report->open_requests, true));
}

void report_print_json(const struct report *report)
{
    cJSON *result = cJSON_CreateObject();
    cJSON *quarters = cJSON_AddArrayToObject(result, "quarters");

    for (size_t i = 0; i < report->history.count; i++)
        add_quarter(quarters, &report->history.quarters[i]);
    add_outstanding(result, report);
    json_print(result);
}

void register_print_json(const struct report *report)
{
    cJSON *result = cJSON_CreateObject();

    cJSON_AddItemReferenceToObject(result, "requests", report->lines);
    json_set_flag(result, "ledger_lost", report->lost);
    json_print(result);
}
