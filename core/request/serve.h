/* A run's share of the work on requests. */
#pragma once

#include "core/request/request.h"

enum serving {
    SERVE_NONE,           /* the run is held for review */
    SERVE_UNBLOCKED,      /* the day is done, so only a due request is reason to contact anything */
    SERVE_BETWEEN_NIGHTS, /* all but those that are plainly still blocked */
    SERVE_ALL,
};

/* Reviews the unfinished requests, freezes for those that wait, carries out those that are due,
 * and lists the last in `served`. */
bool request_serve_due(struct session *session, struct checkers *checkers, enum serving serving,
                       cJSON *served, struct error *err);
