/* The three views of `status`. Each is built as JSON, and its text is printed from that. */
#pragma once

#include "cli/table.h"
#include "core/report/job_status.h"

/* `max_age_ms` is negative for no limit. */
bool status_overview(struct session *session, int64_t max_age_ms, cJSON *view, struct error *err);
void status_print_overview(const cJSON *view);
void status_print_attention(const cJSON *view);

/* These two leave the view empty if the job has no such run or request. */
bool status_run(struct session *session, const char *id, cJSON *view, struct error *err);
void status_print_run(const cJSON *view);

bool status_request(struct session *session, const char *id, cJSON *view, struct error *err);
void status_print_request(const cJSON *view);

/* Adds what the overview and the receipt both say of a request. `receipt` is its own, parsed. */
void status_describe_request(const struct catalog *catalog, const struct request *request,
                             const cJSON *receipt, cJSON *item);

/* Copies the named members that `from` has. The list ends with NULL. */
void status_copy(cJSON *to, const cJSON *from, const char *const *names);

/* A member as text for a table: a string, a number with commas, "yes" or "no"; else empty. */
const char *status_text(const cJSON *object, const char *name, struct arena *arena);

struct status_field {
    const char *title;
    const char *member;
    char alignment;
};

/* A line for each field that has a value. */
void status_print_fields(const cJSON *object, const struct status_field *fields, size_t count);

/* After a blank line, a row for each of the first `most` items; nothing if there are none. */
void status_print_table(const cJSON *items, const struct status_field *fields, size_t count,
                        size_t most);
