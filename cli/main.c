#include "adapters/drivers.h"
#include "base/stop.h"
#include "cli/options.h"
#include "core/ports/connections.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *catalog_path(const struct invocation *call)
{
    const char *given = option_value(call, "catalog");
    const char *inherited = getenv("ORPHAN_SWEEP_CATALOG");

    if (given)
        return given;
    return inherited && *inherited ? inherited : "/etc/orphan-sweep/catalog.json";
}

static bool dispatch(struct invocation *call, struct catalog *catalog, struct error *err)
{
    if (option_given(call, "version")) {
        puts("orphan-sweep " ORPHAN_SWEEP_VERSION);
        return true;
    }
    if (!call->command || option_given(call, "help")) {
        options_print_help(call->command);
        /* A crontab line that lost its command must not look like a good night. */
        call->status = option_given(call, "help") ? STATUS_DONE : STATUS_USAGE;
        return true;
    }
    log_set_level(call->level);
    if (!options_check_operands(call, err))
        return false;
    if (!call->command->without_catalog) {
        if (!catalog_load(catalog, catalog_path(call), drivers, err))
            return false;
        call->catalog = catalog;
        connections_limit(catalog);
    }
    return call->command->run(call, err);
}

static enum status status_of_error(const struct error *err)
{
    if (err->kind == ERROR_USAGE)
        return STATUS_USAGE;
    return err->kind == ERROR_BLOCKED ? STATUS_BLOCKED : STATUS_FAILED;
}

int main(int argc, char **argv)
{
    struct invocation call = {0};
    struct catalog catalog = {0};
    struct error err = {0};

    stop_init();
    memory_init();
    json_init();
    /* A closed pipe or a file size limit must be an error to handle, not the end of the process. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!options_parse(&call, argc, argv, &err) || !dispatch(&call, &catalog, &err)) {
        log_error(&err);
        call.status = status_of_error(&err);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && call.status == STATUS_DONE) {
        error_set(&err, ERROR_PERMANENT, "could not write the result: %s", strerror(errno));
        log_error(&err);
        call.status = STATUS_FAILED;
    }
    if (call.session)
        session_close(call.session);
    connections_hang_up(drivers);
    catalog_free(&catalog);
    arena_free(&call.arena);
    return (int)call.status;
}
