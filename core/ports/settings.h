/* One object of the catalog, checked against tables of settings. Checking fills in the defaults
 * and makes paths absolute, so the readers below cannot fail; only secrets are read late. */
#pragma once

#include "base/clock.h"
#include "base/json.h"

enum setting_type {
    SETTING_TEXT, /* not empty; one of `choices`, if there are any */
    SETTING_PATH,
    SETTING_SECRET, /* a string, {"env": NAME} or {"file": PATH} */
    SETTING_INTEGER,
    SETTING_NUMBER,
    SETTING_FLAG,
    SETTING_DURATION, /* `least` and `most` are milliseconds */
    SETTING_TEXTS,
    SETTING_NAMES,  /* a text, or a list of at least one */
    SETTING_OBJECT, /* its owner checks what it holds */
    SETTING_ARRAY,  /* likewise */
};

/* A table of these ends with a zeroed one. */
struct setting {
    const char *name;
    enum setting_type type;
    bool required;
    const char *unless;   /* a setting that can stand in its place, but not beside it */
    const char *fallback; /* the default, as JSON */
    double least;
    double most; /* 0 for no bound */
    const char *const *choices;
};

struct settings {
    cJSON *json;
    const char *place;  /* such as stores.social.targets[1]; empty at the top */
    const char *folder; /* the catalog's, absolute */
};

/* clang-format off */
#define TIMEOUT_SETTING(usual) \
    {.name = "timeout", .type = SETTING_DURATION, .fallback = "\"" usual "\"", .least = 1, \
     .most = (double)DAY_SECONDS * SECOND_MS}
/* clang-format on */

/* `timeout` and `retries`, which every connection has. */
extern const struct setting connection_settings[];

/* Fails with ERROR_USAGE and the place. Any of the `count` tables may be NULL. */
bool settings_check(const struct settings *settings, const struct setting *const *tables,
                    size_t count, struct error *err);

#define SETTINGS_CHECK(settings, err, ...)                                   \
    settings_check((settings), (const struct setting *const[]){__VA_ARGS__}, \
                   LENGTH(((const struct setting *const[]){__VA_ARGS__})), (err))

/* For an object whose names are the user's own: only that it is one, and repeats none. */
bool settings_check_object(const struct settings *settings, struct error *err);

/* Hints at the nearest of the NULL-terminated `names`, and gives false. */
bool settings_suggest(const char *wanted, const char *const *names, struct error *err);

/* A usage error at the setting `name` of this object, or at the object if `name` is NULL. */
#define settings_error(...) (settings_format_error(__VA_ARGS__), error_false())
void settings_format_error(const struct settings *settings, const char *name, struct error *err,
                           const char *format, ...) PRINTF_LIKE(4);

/* An object inside this one; its `json` is NULL if there is none. */
struct settings settings_child(const struct settings *settings, const char *name,
                               struct arena *arena);
struct settings settings_item(const struct settings *array, cJSON *item, size_t index,
                              struct arena *arena);

/* A setting that is absent and has no default reads as NULL, 0 or false. */
const char *settings_text(const struct settings *settings, const char *name);
int64_t settings_integer(const struct settings *settings, const char *name);
double settings_number(const struct settings *settings, const char *name);
bool settings_flag(const struct settings *settings, const char *name);
int64_t settings_ms(const struct settings *settings, const char *name);

/* Reads a URL, token or secret; NULL if the setting is absent. An unset variable, a missing file
 * or an empty value is a usage error. Callers pass credentials on to error_conceal(). */
bool settings_secret(const struct settings *settings, const char *name, struct arena *arena,
                     const char **secret, struct error *err);

/* Fails if any secret of these tables cannot be read. */
bool settings_try_secrets(const struct settings *settings, const struct setting *table,
                          struct error *err);
