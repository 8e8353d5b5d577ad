/* URLs, through libcurl. */
#pragma once

#include "base/buffer.h"

/* Any member may be NULL. */
struct url {
    const char *scheme;
    const char *user; /* these two are decoded */
    const char *password;
    const char *host; /* an IPv6 address is in brackets */
    const char *zone; /* of such an address */
    const char *port;
    const char *path;
    const char *without_login; /* all of it but user and password */
};

enum url_verdict { URL_MALFORMED, URL_BAD_PORT, URL_VALID };
enum url_verdict url_parse(const char *text, struct arena *arena, struct url *url);

/* The first percent-encodes everything but letters, digits and -._~ */
void url_encode(struct buffer *out, const char *bytes, size_t size);
const char *url_decode(const char *text, struct arena *arena);
