#include "core/ports/instances.h"

#include "base/text.h"
#include "core/ports/store_calls.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* One more member before the template's own, so that thousands of instances share those. */
static cJSON *with_member(const cJSON *object, const char *name, const char *value,
                          struct arena *arena)
{
    cJSON *nodes = ARENA_NEW(arena, cJSON, 2);

    nodes[0] = (cJSON){.type = cJSON_Object, .child = &nodes[1]};
    nodes[1] = (cJSON){.type = cJSON_String,
                       .next = object->child,
                       .string = arena_string(arena, name),
                       .valuestring = arena_string(arena, value)};
    return nodes;
}

static struct store_config instance_of(const struct store_config *config,
                                       const struct instance_name *found, struct arena *arena)
{
    struct store_config instance = *config;
    struct buffer title = {0};

    buffer_printf(&title, "%s, instance ", config->title);
    json_write_string(&title, found->name);
    instance.title = buffer_finish(&title, arena);
    instance.instance = found->name;
    if (found->address)
        instance.settings.json = with_member(
            config->settings.json, config->driver->instance_setting, found->address, arena);
    return instance;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct instance_name *)a)->name, ((const struct instance_name *)b)->name);
}

bool instances_list(const struct store_config *config, struct arena *arena,
                    struct instances *instances, struct error *err)
{
    const struct driver *driver = config->driver;
    struct retry retry = store_retries(config);
    struct instance_names names = {0};

    *instances = (struct instances){config, !config->is_template};
    if (!config->is_template)
        return true;
    while (!driver->list_instances(config, arena, &names, err)) {
        names = (struct instance_names){0};
        if (!retry_wait(&retry, err))
            return store_error(config, err);
    }
    if (!names.count) {
        error_format(err, ERROR_PERMANENT, "nothing matches its \"%s\", %s",
                     driver->template_setting,
                     settings_text(&config->settings, driver->template_setting));
        error_format_hint(err, "Correct it, in which * is the only wildcard, or remove the store.");
        return store_error(config, err);
    }
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    struct store_config *items = ARENA_NEW(arena, struct store_config, names.count);
    for (size_t i = 0; i < names.count; i++)
        items[i] = instance_of(config, &names.items[i], arena);
    *instances = (struct instances){items, names.count};
    return true;
}

bool instance_name_fits(const char *template, const char *name)
{
    SCOPED(buffer) glob = {0};

    for (; *template; template ++) {
        if (strchr("?[\\", *template))
            buffer_putc(&glob, '\\');
        buffer_putc(&glob, *template);
    }
    return fnmatch(buffer_text(&glob), name, FNM_PERIOD) == 0;
}
