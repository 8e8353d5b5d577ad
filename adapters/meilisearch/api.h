/* Calls to Meilisearch, and the tasks that they start. */
#pragma once

#include "adapters/http/http.h"

/* POSTs `body` and frees it, or GETs if it is NULL. The caller always frees `json`. */
bool meilisearch_call(struct http *http, const char *path, const char *suffix, cJSON *body,
                      cJSON **json, struct error *err);

/* Waits until the task named in a call's reply has succeeded. */
bool meilisearch_await(struct http *http, const cJSON *receipt, int64_t timeout_ms,
                       struct error *err);
