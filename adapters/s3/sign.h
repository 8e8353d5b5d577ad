/* AWS Signature Version 4 for S3. libcurl has it too, but no one use of it signs correctly in all
 * of its versions. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct s3_signer {
    const char *region;
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* may be NULL */
};

struct s3_message {
    const char *method;
    const char *host; /* with the port, unless that is the scheme's own */
    /* The path and query as they are sent: all but letters, digits and -._~ are encoded, and the
     * parameters are sorted and each has its "=". */
    const char *target;
    const char *const *headers; /* "name:value" with the name in lower case; NULL-terminated */
    const char *body;           /* may be NULL */
    int64_t instant;
};

/* All the headers to send, NULL-terminated and in `arena`. The last is `authorization`. */
const char *const *s3_sign(const struct s3_signer *signer, const struct s3_message *message,
                           struct arena *arena);
