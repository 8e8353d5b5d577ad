/* A kind of subject: its keys, its guards and its truth. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct setting subject_settings[] = {
    {.name = "key", .type = SETTING_TEXT, .required = true, .choices = key_type_names},
    {.name = "truth", .type = SETTING_OBJECT, .required = true},
    {.name = "keep", .type = SETTING_ARRAY, .fallback = "[]"},
    {.name = "grace", .type = SETTING_DURATION, .fallback = "\"0s\""},
    {.name = "guard", .type = SETTING_OBJECT, .fallback = "{}"},
    {.name = "match", .type = SETTING_TEXT},
    {.name = "review", .type = SETTING_TEXT},
    {0},
};

static const struct setting guard_settings[] = {
    {.name = "max_subjects", .type = SETTING_INTEGER, .fallback = "1000"},
    {.name = "max_share", .type = SETTING_NUMBER, .fallback = "0.1", .most = 1},
    {.name = "max_surge", .type = SETTING_NUMBER, .fallback = "10"},
    {0},
};

bool scalar_read(const cJSON *item, struct value *value)
{
    if (cJSON_IsNumber(item)) {
        char *end = NULL;

        errno = 0;
        *value = value_integer(strtoll(item->valuestring, &end, 10));
        if (*end || errno)
            *value = (struct value){.type = VALUE_REAL, .real = item->valuedouble};
    } else if (cJSON_IsBool(item)) {
        *value = value_integer(cJSON_IsTrue(item));
    } else {
        *value = value_text(cJSON_GetStringValue(item));
    }
    return !cJSON_IsArray(item) && !cJSON_IsObject(item);
}

static bool read_keep(struct arena *arena, const struct settings *list, struct subject_kind *kind,
                      struct error *err)
{
    size_t index = 0;

    kind->keep = key_set(kind->key_type);
    for (cJSON *item = list->json->child; item; item = item->next, index++) {
        enum key_verdict verdict = KEY_MALFORMED;
        struct value value;
        struct key key;

        if ((cJSON_IsString(item) || cJSON_IsNumber(item)) && scalar_read(item, &value))
            verdict = key_parse(kind->key_type, value, &key, NULL);
        if (verdict == KEY_VALID)
            key_set_add(&kind->keep, &key);
        if (verdict == KEY_MALFORMED) {
            const struct settings place = settings_item(list, item, index, arena);

            return settings_error(&place, NULL, err, "not a key of type %s",
                                  key_type_names[kind->key_type]);
        }
    }
    return true;
}

/* Only * is special. */
static const char *read_match(struct arena *arena, const char *match)
{
    struct buffer glob = {0};

    for (const char *at = match; at && *at; at++) {
        if (strchr("?[\\", *at))
            buffer_putc(&glob, '\\');
        buffer_putc(&glob, *at);
    }
    return match ? buffer_finish(&glob, arena) : NULL;
}

bool subject_read(struct catalog *catalog, const struct settings *settings,
                  struct subject_kind *kind, struct error *err)
{
    if (!SETTINGS_CHECK(settings, err, subject_settings))
        return false;

    const struct settings keep = settings_child(settings, "keep", &catalog->arena);
    const struct settings guard = settings_child(settings, "guard", &catalog->arena);

    kind->key_type = (enum key_type)text_index(key_type_names, settings_text(settings, "key"));
    kind->grace_ms = settings_ms(settings, "grace");
    kind->match = read_match(&catalog->arena, settings_text(settings, "match"));
    kind->review = settings_text(settings, "review");
    kind->truth = settings_child(settings, "truth", &catalog->arena);
    if (!read_keep(&catalog->arena, &keep, kind, err)
        || !SETTINGS_CHECK(&guard, err, guard_settings))
        return false;
    kind->guard = (struct guard_limits){
        .max_subjects = settings_integer(&guard, "max_subjects"),
        .max_share = settings_number(&guard, "max_share"),
        .max_surge = settings_number(&guard, "max_surge"),
    };
    return connection_read(catalog, &kind->truth, ROLE_TRUTH, &kind->driver, err)
           && where_check(&kind->truth, err)
           && (!kind->driver->check_truth || kind->driver->check_truth(kind, err));
}
