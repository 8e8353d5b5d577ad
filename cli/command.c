#include "cli/command.h"

#include "base/clock.h"
#include "base/text.h"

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

bool invocation_open_ledger(struct invocation *call, enum access access, struct error *err)
{
    call->session = ARENA_NEW(&call->arena, struct session, 1);
    return session_open(call->session, call->catalog, access, err);
}
