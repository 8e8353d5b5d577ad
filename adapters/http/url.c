#include "adapters/http/url.h"

#include <curl/curl.h>

static const char *keep(char *text, struct arena *arena)
{
    const char *copy = text ? arena_string(arena, text) : NULL;

    curl_free(text);
    return copy;
}

static const char *part_of(CURLU *url, CURLUPart part, unsigned flags, struct arena *arena)
{
    char *text = NULL;

    curl_url_get(url, part, &text, flags);
    return keep(text, arena);
}

enum url_verdict url_parse(const char *text, struct arena *arena, struct url *url)
{
    CURLU *parsed = memory_check(curl_url());
    const CURLUcode code = curl_url_set(parsed, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME);

    *url = (struct url){.scheme = part_of(parsed, CURLUPART_SCHEME, 0, arena),
                        .user = part_of(parsed, CURLUPART_USER, CURLU_URLDECODE, arena),
                        .password = part_of(parsed, CURLUPART_PASSWORD, CURLU_URLDECODE, arena),
                        .host = part_of(parsed, CURLUPART_HOST, 0, arena),
                        .zone = part_of(parsed, CURLUPART_ZONEID, 0, arena),
                        .port = part_of(parsed, CURLUPART_PORT, 0, arena),
                        .path = part_of(parsed, CURLUPART_PATH, 0, arena)};
    curl_url_set(parsed, CURLUPART_USER, NULL, 0);
    curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0);
    url->without_login = part_of(parsed, CURLUPART_URL, 0, arena);
    curl_url_cleanup(parsed);
    if (code == CURLUE_BAD_PORT_NUMBER)
        return URL_BAD_PORT;
    return code == CURLUE_OK && url->host ? URL_VALID : URL_MALFORMED;
}

void url_encode(struct buffer *out, const char *bytes, size_t size)
{
    /* To libcurl, no size means "up to the NUL". */
    char *text = memory_check(curl_easy_escape(NULL, size ? bytes : "", (int)size));

    buffer_puts(out, text);
    curl_free(text);
}

const char *url_decode(const char *text, struct arena *arena)
{
    return keep(memory_check(curl_easy_unescape(NULL, text, 0, NULL)), arena);
}
