/* The lists of requests and of legal holds that several commands show. */
#pragma once

#include "cli/fields.h"
#include "core/report/job_status.h"

enum { ROWS_SHOWN = 20 };

struct listing {
    const struct field *items;
    size_t count;
};

extern const struct listing hold_fields;
extern const struct listing open_request_fields;

/* Both add to an array, oldest first. */
void listing_add_holds(const struct job_status *job_status, cJSON *list);
void listing_add_requests(const struct session *session, const struct job_status *job_status,
                          cJSON *list);

/* What such a list and the receipt both say of a request. `receipt` is its own, parsed. */
void listing_describe_request(const struct session *session, const struct request *request,
                              const cJSON *receipt, cJSON *item);
