/* Prometheus's text format. Every value is read from the ledger, so a retry that does nothing, or
 * another host, writes the same file. */
#include "cli/run/alarms.h"

#include "base/file.h"
#include "base/text.h"
#include "core/report/history.h"
#include "core/report/job_status.h"
#include "core/request/filing.h"

#include <inttypes.h>

enum { WORLD_READABLE = 0644 };

struct metrics {
    const char *job;
    struct buffer text;

    /* The gauge being written. Series with the same labels are added up: two targets may differ
     * only in their `where`. */
    const char *name;
    struct set series;
    int64_t *values;
    struct arena arena;
};

static void add_label(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, "%s%s=\"", out->size ? "," : "", name);
    for (; value && *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            buffer_putc(out, '\\');
        buffer_putc(out, (char)(*value == '\n' ? 'n' : *value));
    }
    buffer_putc(out, '"');
}

static void end_gauge(struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->series.count; i++) {
        size_t size = 0;
        const char *labels = set_member(&metrics->series, i, &size);

        buffer_printf(&metrics->text, "orphan_sweep_%s{%.*s} %" PRId64 "\n", metrics->name,
                      (int)size, labels, metrics->values[i]);
    }
    set_free(&metrics->series);
    metrics->values = NULL;
}

static void begin_gauge(struct metrics *metrics, const char *name, const char *help)
{
    end_gauge(metrics);
    metrics->name = name;
    buffer_printf(&metrics->text, "# HELP orphan_sweep_%s %s\n# TYPE orphan_sweep_%s gauge\n", name,
                  help, name);
}

/* `labels` holds `count` texts: a name, its value, the next name ... */
static void add_sample(struct metrics *metrics, const char *const *labels, size_t count,
                       int64_t value)
{
    SCOPED(buffer) text = {0};
    size_t known = metrics->series.count;

    /* Prometheus keeps the label `job` for itself. */
    add_label(&text, "sweep", metrics->job);
    for (size_t i = 0; i < count; i += 2)
        add_label(&text, labels[i], labels[i + 1]);
    const size_t number = set_add(&metrics->series, text.bytes, text.size);
    if (number == known)
        *ARENA_PUSH(&metrics->arena, metrics->values, known) = value;
    else
        metrics->values[number] += value;
}

static void add_gauge(struct metrics *metrics, const char *name, const char *help, int64_t value)
{
    begin_gauge(metrics, name, help);
    add_sample(metrics, NULL, 0, value);
}

static void add_targets(struct metrics *metrics, const cJSON *targets)
{
    static const char *const gauges[][3] = {
        {"keys", "target_keys", "Keys that the last run read in the target."},
        {"orphan_keys", "target_orphan_keys", "Those of them that were orphans."},
        {"malformed_keys", "target_malformed_keys", "Values that were no key of their type."},
        {"rows", "target_rows", "Rows of orphans to which the last run applied the action."},
    };

    for (size_t i = 0; i < LENGTH(gauges); i++) {
        begin_gauge(metrics, gauges[i][1], gauges[i][2]);
        FOR_EACH_JSON (target, targets) {
            const char *const labels[] = {
                "store",  json_string(target, "store"),  "target", json_string(target, "target"),
                "column", json_string(target, "column"), "action", json_string(target, "action")};

            add_sample(metrics, labels, LENGTH(labels), json_integer(target, gauges[i][0]));
        }
    }
}

static void add_stores(struct metrics *metrics, const struct catalog *catalog, const cJSON *errors)
{
    begin_gauge(metrics, "store_failed", "1 if the store failed in the last run.");
    for (size_t i = 0; i < catalog->store_count; i++) {
        const struct store_config *store = &catalog->stores[i];
        const char *const labels[] = {"store", store->name, "owner", store->owner};
        const cJSON *error = cJSON_GetArrayItem(errors, 0);

        while (error && !text_equal(json_string(error, "store"), store->name))
            error = error->next;
        add_sample(metrics, labels, LENGTH(labels), error != NULL);
    }
}

/* A retry inspects only the stores that were left, so the day's other runs count too. */
static int64_t count_uncatalogued(const struct job_status *job_status, const struct past_run *last)
{
    int64_t most = 0;

    for (size_t i = 0; i < job_status->run_count; i++)
        if (text_equal(json_string(job_status->runs[i].body, "day"),
                       json_string(last->body, "day")))
            most = MAX(most, json_integer(job_status->runs[i].body, "uncatalogued"));
    return most;
}

static void add_last_run(struct metrics *metrics, const struct catalog *catalog,
                         const struct job_status *job_status, const struct past_run *run)
{
    static const char *const states[] = {"verified", "pending", "partial", "failed", "blocked"};

    add_gauge(metrics, "last_run_timestamp_seconds", "When the last run ended.", run->ended);
    add_gauge(metrics, "last_run_duration_seconds", "How long it took.",
              run->started ? run->ended - run->started : 0);
    begin_gauge(metrics, "last_run_state", "1 for the state in which it ended.");
    for (size_t i = 0; i < LENGTH(states); i++)
        add_sample(metrics, (const char *const[]){"state", states[i]}, 2,
                   text_equal(run->state, states[i]));
    add_gauge(metrics, "last_run_orphan_subjects", "Orphans that it found.",
              json_integer(run->body, "orphan_subjects"));
    add_gauge(metrics, "last_run_rows", "Rows that it erased.", json_integer(run->body, "rows"));
    add_gauge(metrics, "last_run_pending_subjects",
              "Subjects whose erasure a provider is yet to confirm.",
              json_integer(run->body, "pending_subjects"));
    add_gauge(metrics, "uncatalogued_columns", "Columns that look like keys and have no target.",
              count_uncatalogued(job_status, run));
    add_stores(metrics, catalog, json_member(run->body, "errors"));
    add_targets(metrics, json_member(run->body, "targets"));
}

static void add_quarter(struct metrics *metrics, const struct quarter *quarter)
{
    add_gauge(metrics, "quarter_orphan_subjects", "Orphans erased in this quarter.",
              quarter->subjects);
    add_gauge(metrics, "quarter_rows", "Their rows.", quarter->rows[ORIGIN_SWEEP]);
    add_gauge(metrics, "quarter_missed_nights", "Nights of this quarter without a run.",
              quarter->days[NIGHT_MISSED]);
    add_gauge(metrics, "quarter_requests", "Erasure requests accepted in this quarter.",
              quarter->requests.accepted);
    add_gauge(metrics, "quarter_longest_request_seconds",
              "The longest time from received to verified, of those verified in this quarter.",
              quarter->requests.longest_seconds);
    add_gauge(metrics, "rising", "1 if orphans are more frequent than in the quarter before.",
              quarter->trend == TREND_RISING);
    begin_gauge(metrics, "target_rising", "Above 0 for each target behind the rise.");
    for (size_t i = 0; i < quarter->target_count; i++) {
        const struct target_total *target = &quarter->targets[i];
        const char *const labels[] = {"store",  target->store,  "target", target->name,
                                      "column", target->column, "owner",  target->owner};

        if (target->rising_since)
            add_sample(metrics, labels, LENGTH(labels), 1);
    }
}

static void add_requests(struct metrics *metrics, const struct job_status *job_status)
{
    int64_t counts[REQUEST_CANCELLED + 1] = {0};

    for (size_t i = 0; i < job_status->requests.count; i++)
        counts[request_state(&job_status->requests.items[i])]++;
    begin_gauge(metrics, "requests", "Erasure requests that are open or have failed.");
    for (size_t state = 0; state < LENGTH(counts); state++)
        if (state < REQUEST_VERIFIED || state == REQUEST_FAILED)
            add_sample(metrics, (const char *const[]){"state", request_state_names[state]}, 2,
                       counts[state]);
    if (job_status->oldest_open)
        add_gauge(metrics, "oldest_open_request_timestamp_seconds",
                  "When the oldest open request was received.",
                  job_status->oldest_open->received_at);
    add_gauge(metrics, "overdue_requests", "Open and failed requests that are past the deadline.",
              (int64_t)job_status->overdue_requests);
    add_gauge(metrics, "legal_holds", "Legal holds in force.", (int64_t)job_status->holds.count);
}

static bool publish(const struct catalog *catalog, const struct job_status *job_status,
                    const struct history *history, const char *path, struct error *err)
{
    const struct past_run *last = job_status_last_sweep(job_status);
    struct metrics metrics = {.job = catalog->job};

    add_gauge(&metrics, "last_verified_timestamp_seconds",
              "When a full run was last verified; 0 if never.", job_status->verified_at);
    add_gauge(&metrics, "paused", "1 while the sweep is paused.", job_status->pause_reason != NULL);
    if (last)
        add_last_run(&metrics, catalog, job_status, last);
    if (history->count)
        add_quarter(&metrics, &history->quarters[0]);
    add_requests(&metrics, job_status);
    end_gauge(&metrics);

    const bool written =
        file_publish(path, buffer_text(&metrics.text), WORLD_READABLE, FILE_REPLACE, err);
    buffer_free(&metrics.text);
    arena_free(&metrics.arena);
    return written;
}

void alarms_write_metrics(struct session *session)
{
    const char *path = settings_text(&session->catalog->settings, "metrics_file");
    struct job_status job_status = {0};
    struct history history = {0};
    struct error err = {0};

    if (path
        && !(job_status_read(session, &job_status, &err)
             && history_read(session, history_present_quarter(session), 1, &history, &err)
             && publish(session->catalog, &job_status, &history, path, &err)))
        diagnostics_warn(&session->diagnostics, "could not write the metrics to \"%s\": %s", path,
                         err.message);
    arena_free(&job_status.arena);
    arena_free(&history.arena);
}
