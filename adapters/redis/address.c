#include "adapters/redis/address.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PORT = 6379, LAST_PORT = 65535, LONGEST_NUMBER = 9 };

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

/* NULL for empty text. */
static const char *decode(char *text)
{
    char *out = text;

    for (const char *at = text; *at; at++, out++) {
        char byte = '\0';

        if (*at == '%' && text_from_hex(&byte, at + 1, 1) && byte)
            at += 2;
        else
            byte = *at;
        *out = byte;
    }
    *out = '\0';
    return *text ? text : NULL;
}

static bool is_number(const char *text)
{
    return *text && strlen(text) <= LONGEST_NUMBER && !text[strspn(text, "0123456789")];
}

static bool read_socket(char *text, struct redis_address *address, struct error *err)
{
    const char *query = cut(text, '?');

    if (*text != '/' || (query && !text_starts(query, "db=")))
        return refuse("a socket's URL takes an absolute path and, at most, ?db=", err);
    address->socket = decode(text);
    if (query)
        address->database = query + strlen("db=");
    return true;
}

static bool read_host(char *text, struct redis_address *address, struct error *err)
{
    if (strpbrk(text, "?#"))
        return refuse("the URL takes no options", err);
    const char *database = cut(text, '/');
    const bool bracketed = *text == '[';
    char *rest = bracketed ? cut(text, ']') : text;
    const char *port = rest ? cut(rest, ':') : NULL;

    address->host = text + bracketed;
    if (!rest || !*address->host || (bracketed && *rest))
        return refuse("the URL names no host", err);
    address->port = !port ? DEFAULT_PORT : is_number(port) ? (int)strtol(port, NULL, 10) : 0;
    if (address->port < 1 || address->port > LAST_PORT)
        return refuse("the URL's port is not a number from 1 to 65535", err);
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
    char *at = local && *text == '/' ? NULL : strrchr(text, '@');
    if (at) {
        *at = '\0';
        char *password = cut(text, ':');
        /* As for redis-cli, a single word is the password. */
        address->user = password ? decode(text) : NULL;
        address->password = decode(password ? password : text);
        text = at + 1;
    }
    if (!(local ? read_socket : read_host)(text, address, err))
        return false;
    return is_number(address->database) || refuse("the URL's database is not a number", err);
}
