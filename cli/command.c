#include "cli/command.h"

#include "base/clock.h"
#include "base/text.h"

#include <string.h>

enum { MOST_CHARACTERS = 1000 };

const char *option_value(const struct invocation *call, const char *name)
{
    for (size_t i = 0; i < call->option_count; i++)
        if (text_equal(call->options[i].name, name))
            return call->options[i].value;
    return NULL;
}

bool option_given(const struct invocation *call, const char *name)
{
    return option_value(call, name) != NULL;
}

bool option_duration(const struct invocation *call, const char *name, int64_t *ms,
                     struct error *err)
{
    const char *text = option_value(call, name);

    if (!text || clock_parse_duration(text, ms))
        return true;
    return error_set(err, ERROR_USAGE, "option \"--%s\" takes a duration such as 90s, 36h or 7d",
                     name);
}

bool option_text(const struct invocation *call, const char *name, const char **text,
                 struct error *err)
{
    *text = option_value(call, name);
    if (!*text)
        return true;
    if (!text_valid(*text, strlen(*text)))
        return error_set(err, ERROR_USAGE, "option \"--%s\" is not UTF-8 text", name);
    if (!(*text)[strspn(*text, " \t\r\n")])
        return error_set(err, ERROR_USAGE, "option \"--%s\" is empty", name);
    return text_width(*text) <= MOST_CHARACTERS
           || error_set(err, ERROR_USAGE, "option \"--%s\" is longer than %d characters", name,
                        MOST_CHARACTERS);
}

bool invocation_open_ledger(struct invocation *call, enum access access, struct error *err)
{
    call->session = ARENA_NEW(&call->arena, struct session, 1);
    return session_open(call->session, call->catalog, access, err);
}
