#include "core/ports/settings.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SECRET_FILE_LIMIT = 64 << 10 };

/* Above this a double no longer holds every whole number. */
static const double LARGEST_NUMBER = 9007199254740992.0;

const struct setting connection_settings[] = {
    TIMEOUT_SETTING("30s"),
    {.name = "retries", .type = SETTING_INTEGER, .fallback = "4", .most = 100},
    {0},
};

static const struct setting secret_sources[] = {
    {.name = "env", .type = SETTING_TEXT},
    {.name = "file", .type = SETTING_PATH},
    {0},
};

void settings_format_error(const struct settings *settings, const char *name, struct error *err,
                           const char *format, ...)
{
    SCOPED(buffer) text = {0};

    buffer_puts(&text, settings->place);
    if (name)
        buffer_join(&text, ".", name);
    buffer_join(&text, ": ", "");
    BUFFER_FORMAT(&text, format);
    error_format(err, ERROR_USAGE, "%s", buffer_text(&text));
}

bool settings_suggest(const char *wanted, const char *const *names, struct error *err)
{
    struct nearest nearest = {.wanted = wanted};
    SCOPED(buffer) list = {0};

    for (; *names; names++) {
        text_consider(&nearest, *names);
        buffer_join(&list, ", ", *names);
    }
    if (nearest.name)
        error_format_hint(err, "Did you mean \"%s\"? Known here: %s.", nearest.name, list.bytes);
    return false;
}

static bool is_blank(const char *text)
{
    size_t size = strlen(text);

    text_trim(&text, &size);
    return size == 0;
}

static bool check_text(const struct settings *settings, const struct setting *setting,
                       const cJSON *value, struct error *err)
{
    if (!cJSON_IsString(value))
        return settings_error(settings, setting->name, err, "must be a string");
    if (is_blank(value->valuestring))
        return settings_error(settings, setting->name, err, "must not be empty");
    if (!setting->choices || text_index(setting->choices, value->valuestring) >= 0)
        return true;
    settings_format_error(settings, setting->name, err, "unknown value \"%s\"", value->valuestring);
    return settings_suggest(value->valuestring, setting->choices, err);
}

static void make_absolute(const struct settings *settings, cJSON *path)
{
    SCOPED(buffer) whole = {0};

    if (path->valuestring[0] == '/')
        return;
    buffer_printf(&whole, "%s/%s", settings->folder, path->valuestring);
    memory_check(cJSON_SetValuestring(path, whole.bytes));
}

static bool check_secret(const struct settings *settings, const struct setting *setting,
                         const cJSON *value, struct error *err)
{
    if (cJSON_IsString(value))
        return check_text(settings, setting, value, err);

    SCOPED(arena) arena = {0};
    const struct settings source = settings_child(settings, setting->name, &arena);
    bool fit = !cJSON_IsObject(value) || SETTINGS_CHECK(&source, err, secret_sources);

    if (fit && !json_member(value, "env") == !json_member(value, "file"))
        fit = settings_error(settings, setting->name, err,
                             "must be a string, {\"env\": NAME} or {\"file\": PATH}");
    return fit;
}

static bool check_range(const struct settings *settings, const struct setting *setting,
                        double number, struct error *err)
{
    const bool seconds = setting->type == SETTING_DURATION;
    const double most = setting->most > 0 ? setting->most : LARGEST_NUMBER;

    if (number >= setting->least && number <= most)
        return true;

    const double bound = number > most ? most : setting->least;
    return settings_error(settings, setting->name, err, "must be at %s %.16g%s",
                          number > most ? "most" : "least", seconds ? bound / SECOND_MS : bound,
                          seconds ? "s" : "");
}

static bool check_number(const struct settings *settings, const struct setting *setting,
                         const cJSON *value, struct error *err)
{
    if (!cJSON_IsNumber(value))
        return settings_error(settings, setting->name, err, "must be a number, without quotes");
    if (!check_range(settings, setting, value->valuedouble, err))
        return false;
    if (setting->type == SETTING_INTEGER
        && value->valuedouble != (double)(int64_t)value->valuedouble)
        return settings_error(settings, setting->name, err, "must be a whole number");
    return true;
}

static bool check_duration(const struct settings *settings, const struct setting *setting,
                           const cJSON *value, struct error *err)
{
    int64_t ms = 0;

    if (!cJSON_IsString(value) || !clock_parse_duration(value->valuestring, &ms))
        return settings_error(settings, setting->name, err,
                              "must be a duration such as \"90s\", \"10m\", \"36h\" or \"7d\"");
    return check_range(settings, setting, (double)ms, err);
}

static bool is_list_of_texts(const cJSON *value)
{
    FOR_EACH_JSON (item, value)
        if (!cJSON_IsString(item))
            return false;
    return cJSON_IsArray(value);
}

static bool check_text_or_list(const struct settings *settings, const struct setting *setting,
                               const cJSON *value, struct error *err)
{
    if (!cJSON_IsArray(value))
        return check_text(settings, setting, value, err);
    FOR_EACH_JSON (item, value)
        if (!check_text(settings, setting, item, err))
            return false;
    return value->child || settings_error(settings, setting->name, err, "must not be empty");
}

static bool check_value(const struct settings *settings, const struct setting *setting,
                        cJSON *value, struct error *err)
{
    const char *name = setting->name;

    switch (setting->type) {
    case SETTING_TEXT:
        return check_text(settings, setting, value, err);
    case SETTING_PATH:
        if (!check_text(settings, setting, value, err))
            return false;
        make_absolute(settings, value);
        return true;
    case SETTING_SECRET:
        return check_secret(settings, setting, value, err);
    case SETTING_INTEGER:
    case SETTING_NUMBER:
        return check_number(settings, setting, value, err);
    case SETTING_DURATION:
        return check_duration(settings, setting, value, err);
    case SETTING_FLAG:
        return cJSON_IsBool(value) || settings_error(settings, name, err, "must be true or false");
    case SETTING_TEXTS:
        return is_list_of_texts(value)
               || settings_error(settings, name, err, "must be a list of strings, in [ ]");
    case SETTING_NAMES:
        return check_text_or_list(settings, setting, value, err);
    case SETTING_OBJECT:
        return cJSON_IsObject(value)
               || settings_error(settings, name, err, "must be an object, in { }");
    case SETTING_ARRAY:
        return cJSON_IsArray(value)
               || settings_error(settings, name, err, "must be a list, in [ ]");
    }
    return false;
}

bool settings_check_object(const struct settings *settings, struct error *err)
{
    if (!cJSON_IsObject(settings->json))
        return settings_error(settings, NULL, err, "must be an object, in { }");

    const char *repeated = json_repeated_name(settings->json);
    if (!repeated)
        return true;
    settings_format_error(settings, repeated, err, "repeated setting");
    return error_hint(err, "Keep one \"%s\" in this object.", repeated);
}

static bool check_names(const struct settings *settings, const struct setting *const *tables,
                        size_t count, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char **names = NULL;
    size_t known = 0;
    const cJSON *member = settings->json->child;

    for (size_t i = 0; i < count; i++) {
        for (const struct setting *setting = tables[i]; setting && setting->name; setting++) {
            size_t place = 0;

            /* A driver may repeat a setting, to give it another default. */
            while (place < known && !text_equal(names[place], setting->name))
                place++;
            if (place == known)
                *ARENA_PUSH(&arena, names, known) = setting->name;
        }
    }
    *ARENA_PUSH(&arena, names, known) = "note";
    *ARENA_PUSH(&arena, names, known) = NULL;
    while (member && text_index(names, member->string) >= 0)
        member = member->next;
    if (member) {
        settings_format_error(settings, member->string, err, "unknown setting");
        settings_suggest(member->string, names, err);
    }
    return !member;
}

static bool check_setting(const struct settings *settings, const struct setting *setting,
                          struct error *err)
{
    cJSON *value = json_member(settings->json, setting->name);

    if (setting->unless && json_member(settings->json, setting->unless))
        return !value
               || settings_error(settings, setting->unless, err, "cannot go with \"%s\"",
                                 setting->name);
    if (!value && setting->required)
        return settings_error(settings, NULL, err, "\"%s\" is missing", setting->name);
    if (!value && setting->fallback) {
        if (!json_parse(setting->fallback, strlen(setting->fallback), &value, err))
            return false;
        cJSON_AddItemToObject(settings->json, setting->name, value);
    }
    return !value || check_value(settings, setting, value, err);
}

bool settings_check(const struct settings *settings, const struct setting *const *tables,
                    size_t count, struct error *err)
{
    /* Names first: a setting that seems to be missing is usually there, misspelt. */
    if (!settings_check_object(settings, err) || !check_names(settings, tables, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        for (const struct setting *setting = tables[i]; setting && setting->name; setting++)
            if (!check_setting(settings, setting, err))
                return false;
    return true;
}

struct settings settings_child(const struct settings *settings, const char *name,
                               struct arena *arena)
{
    return (struct settings){
        .json = json_member(settings->json, name),
        .place = arena_printf(arena, "%s%s%s", settings->place, *settings->place ? "." : "", name),
        .folder = settings->folder,
    };
}

struct settings settings_item(const struct settings *array, cJSON *item, size_t index,
                              struct arena *arena)
{
    return (struct settings){item, arena_printf(arena, "%s[%zu]", array->place, index),
                             array->folder};
}

const char *settings_text(const struct settings *settings, const char *name)
{
    return json_string(settings->json, name);
}

int64_t settings_integer(const struct settings *settings, const char *name)
{
    return (int64_t)settings_number(settings, name);
}

double settings_number(const struct settings *settings, const char *name)
{
    const cJSON *value = json_member(settings->json, name);

    return cJSON_IsNumber(value) ? value->valuedouble : 0;
}

bool settings_flag(const struct settings *settings, const char *name)
{
    return json_flag(settings->json, name);
}

int64_t settings_ms(const struct settings *settings, const char *name)
{
    const char *text = settings_text(settings, name);
    int64_t ms = 0;

    return text && clock_parse_duration(text, &ms) ? ms : 0;
}

/* Errors give only the cause. */
static bool read_secret(const cJSON *value, struct arena *arena, const char **secret,
                        struct error *err)
{
    const char *variable = json_string(value, "env");
    const char *path = json_string(value, "file");
    const char *text = variable ? getenv(variable) : cJSON_GetStringValue(value);
    size_t size = text ? strlen(text) : 0;

    if (path) {
        char *content = NULL;

        if (!file_read(arena, path, SECRET_FILE_LIMIT, &content, &size, err))
            return false;
        text = content;
    }
    if (!text) {
        error_format(err, ERROR_USAGE, "it is not set");
        return error_hint(err, "cron passes on no variables from your shell. Set it in the "
                               "crontab, or use {\"file\": PATH}.");
    }
    /* Editors and `echo` end a file with a line break. */
    text_trim(&text, &size);
    if (size == 0)
        return error_set(err, ERROR_USAGE, "it is empty");
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)text[i]))
            return error_set(err, ERROR_USAGE, "it must be one line of UTF-8 text");
    *secret = arena_copy(arena, text, size);
    return true;
}

bool settings_secret(const struct settings *settings, const char *name, struct arena *arena,
                     const char **secret, struct error *err)
{
    const cJSON *value = json_member(settings->json, name);

    *secret = NULL;
    if (!value || read_secret(value, arena, secret, err))
        return true;
    if (json_member(value, "env"))
        error_format_context(err, "environment variable %s", json_string(value, "env"));
    else if (json_member(value, "file"))
        error_format_context(err, "could not read \"%s\"", json_string(value, "file"));
    err->kind = ERROR_USAGE;
    return error_context(err, "%s", settings_child(settings, name, arena).place);
}

bool settings_try_secrets(const struct settings *settings, const struct setting *table,
                          struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *secret = NULL;
    bool readable = true;

    for (; readable && table && table->name; table++)
        if (table->type == SETTING_SECRET)
            readable = settings_secret(settings, table->name, &arena, &secret, err);
    return readable;
}
