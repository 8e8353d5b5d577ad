#include "adapters/redis/address.h"

#include "adapters/http/url.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PORT = 6379, LONGEST_NUMBER = 9 };

static bool refuse(const char *cause, struct error *err)
{
    error_set(err, ERROR_USAGE, "%s", cause);
    return error_hint(err, "Write redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] or "
                           "unix:///PATH[?db=DATABASE].");
}

/* Ends `text` at the first `mark`, and gives what follows it or NULL. */
static char *cut(char *text, char mark)
{
    char *at = strchr(text, mark);

    if (at)
        *at++ = '\0';
    return at;
}

/* NULL for empty text. A NUL would cut the text short, so text with %00 is taken as it stands. */
static const char *decode(const char *text, struct arena *arena)
{
    if (strstr(text, "%00"))
        return text;
    return *text ? url_decode(text, arena) : NULL;
}

static bool is_number(const char *text)
{
    return *text && strlen(text) <= LONGEST_NUMBER && !text[strspn(text, "0123456789")];
}

static bool read_socket(char *text, struct arena *arena, struct redis_address *address,
                        struct error *err)
{
    const char *query = cut(text, '?');

    if (*text != '/' || (query && !text_starts(query, "db=")))
        return refuse("a socket's URL takes an absolute path and, at most, ?db=", err);
    address->socket = decode(text, arena);
    if (query)
        address->database = query + strlen("db=");
    return true;
}

static bool read_host(char *text, struct arena *arena, struct redis_address *address,
                      struct error *err)
{
    struct url url;

    if (strpbrk(text, "?#"))
        return refuse("the URL takes no options", err);
    const char *database = cut(text, '/');
    const enum url_verdict verdict =
        url_parse(arena_printf(arena, "redis://%s", text), arena, &url);
    if (verdict == URL_MALFORMED)
        return refuse("the URL names no host", err);
    address->port = url.port ? (int)strtol(url.port, NULL, 10) : DEFAULT_PORT;
    /* An empty port is more likely an unset variable than a wish for the default. */
    if (verdict == URL_BAD_PORT || !address->port || text[strlen(text) - 1] == ':')
        return refuse("the URL's port is not a number from 1 to 65535", err);
    const char *host = url.host + (*url.host == '[');
    address->host = arena_printf(arena, "%.*s%s%s", (int)strcspn(host, "]"), host,
                                 url.zone ? "%" : "", url.zone ? url.zone : "");
    if (database && *database)
        address->database = database;
    return true;
}

bool redis_address_parse(const char *url, struct arena *arena, struct redis_address *address,
                         struct error *err)
{
    const bool local = text_starts(url, "unix://");

    *address = (struct redis_address){.database = "0"};
    if (text_starts(url, "rediss://")) {
        error_set(err, ERROR_USAGE, "this build cannot speak TLS to Redis");
        return error_hint(err, "Run a TLS tunnel such as stunnel, and name its local port.");
    }
    if (!local && !text_starts(url, "redis://"))
        return refuse("not a Redis URL", err);
    char *text = arena_string(arena, strstr(url, "//") + 2);
    /* Unlike a URL parser, this takes a password whose punctuation was not encoded. */
    char *at = local && *text == '/' ? NULL : strrchr(text, '@');
    if (at) {
        *at = '\0';
        char *password = cut(text, ':');
        /* As for redis-cli, a single word is the password. */
        address->user = password ? decode(text, arena) : NULL;
        address->password = decode(password ? password : text, arena);
        text = at + 1;
    }
    if (!(local ? read_socket : read_host)(text, arena, address, err))
        return false;
    return is_number(address->database) || refuse("the URL's database is not a number", err);
}
