/* The three views of `status`. */
#pragma once

#include "cli/listings.h"

/* `max_age_ms` is negative for no limit. */
bool status_overview(struct session *session, int64_t max_age_ms, cJSON *view, struct error *err);
void status_print_overview(const cJSON *view);
void status_print_attention(const cJSON *view);

/* These two leave the view empty if the job has no such run or request. */
bool status_run(struct session *session, const char *id, cJSON *view, struct error *err);
void status_print_run(const cJSON *view);

bool status_request(struct session *session, const char *id, cJSON *view, struct error *err);
void status_print_request(const cJSON *view, bool verbose);
