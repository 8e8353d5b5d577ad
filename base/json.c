#include "base/json.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* cJSON notes the place of each parse's error in a global. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

/* Set during a parse that takes its memory there. */
static _Thread_local struct arena *parse_arena;

static bool refuse(const char *text, const char *place, const char *cause, struct error *err)
{
    size_t line = 1;
    size_t column = 1;

    for (; text < place; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + ((*text & 0xc0) != 0x80);
    }
    return error_set(err, ERROR_PERMANENT, "line %zu, column %zu: %s", line, column, cause);
}

static bool bad_escape(const char *at)
{
    unsigned char code[2];

    if (at[1] == 'u')
        return !text_from_hex(code, at + 2, sizeof code);
    return !at[1] || !strchr("\"\\/bfnrt", at[1]);
}

/* Moves `*at` from a string's opening quote to its closing one. */
static bool check_string(const char *text, const char **at, struct error *err)
{
    const char *const start = *at;
    const char *plain = start + 1;

    while ((signed char)*plain >= ' ' && *plain != '"' && *plain != '\\')
        plain++;
    *at = plain;
    if (*plain == '"')
        return true;
    for (; **at != '"'; ++*at) {
        if (!**at || **at == '\n' || **at == '\r')
            return refuse(text, start, "the string is not closed on its line", err);
        if ((unsigned char)**at < ' ')
            return refuse(text, *at, "a control character in a string must be escaped", err);
        if (**at == '\\' && text_starts(*at, "\\u0000"))
            return refuse(text, *at, "a string cannot hold a NUL character", err);
        if (**at == '\\' && bad_escape((*at)++)) {
            refuse(text, *at - 1, "invalid escape in a string", err);
            return error_hint(err, "Write a backslash as \\\\.");
        }
    }
    if (!text_valid(start, (size_t)(*at - start))) {
        refuse(text, start, "the string is not UTF-8", err);
        return error_hint(err, "Save the file as UTF-8.");
    }
    return true;
}

/* Finds what cJSON would let pass, and the slips that deserve a better word than "syntax". */
static bool check_text(const char *text, size_t size, struct error *err)
{
    const char *const nul = memchr(text, '\0', size);
    const char *comma = NULL;

    if (nul) {
        refuse(text, nul, "a NUL byte, as in UTF-16 text", err);
        return error_hint(err, "Save the file as UTF-8.");
    }
    for (const char *at = text; *at; at++) {
        if (isspace((unsigned char)*at))
            continue;
        if (comma && (*at == '}' || *at == ']')) {
            refuse(text, comma, "JSON allows no trailing comma", err);
            return error_hint(err, "Remove the comma.");
        }
        comma = *at == ',' ? at : NULL;
        if (*at == '/' || *at == '#') {
            refuse(text, at, "JSON allows no comments", err);
            return error_hint(err, "Any object may carry a \"note\" instead.");
        }
        if (*at == '\'' || (signed char)*at < ' ') {
            refuse(text, at, "a character that JSON does not allow here", err);
            return error_hint(err, "Use straight double quotes and plain spaces.");
        }
        if (*at == '"' && !check_string(text, &at, err))
            return false;
    }
    return true;
}

static const char *closing_quote(const char *at)
{
    at = strpbrk(at + 1, "\"\\");
    while (*at == '\\')
        at = strpbrk(at + 2, "\"\\");
    return at;
}

static const char *next_number(const char *at)
{
    for (; *at != '-' && !isdigit((unsigned char)*at); at++)
        if (*at == '"')
            at = closing_quote(at);
    return at;
}

/* The tree lists numbers in the order of the text, so the two are walked side by side. */
static const char *keep_digits(cJSON *item, const char *at, struct arena *arena)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item)) {
            at = next_number(at);
            const size_t size = strspn(at, "0123456789+-.eE");
            item->valuestring =
                arena ? arena_copy(arena, at, size) : memory_check(strndup(at, size));
            at += size;
        }
        if (item->child)
            at = keep_digits(item->child, at, arena);
    }
    return at;
}

bool json_parse_in(struct arena *arena, const char *text, size_t size, cJSON **root,
                   struct error *err)
{
    const char *end = text;

    *root = NULL;
    if (!check_text(text, size, err))
        return false;
    pthread_mutex_lock(&parser_lock);
    parse_arena = arena;
    *root = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
    parse_arena = NULL;
    pthread_mutex_unlock(&parser_lock);
    if (!*root)
        return refuse(text, end, *end ? "not valid JSON" : "the JSON ends too early", err);
    keep_digits(*root, text, arena);
    return true;
}

bool json_parse(const char *text, size_t size, cJSON **root, struct error *err)
{
    return json_parse_in(NULL, text, size, root, err);
}

cJSON *json_parse_or_null(const char *text)
{
    cJSON *root = NULL;

    if (text)
        json_parse(text, strlen(text), &root, &(struct error){0});
    return root;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *json_repeated_name(const cJSON *object)
{
    const char **names = memory_zeroed((size_t)cJSON_GetArraySize(object), sizeof *names);
    const char *repeated = NULL;
    size_t count = 0;

    FOR_EACH_JSON (member, object)
        names[count++] = member->string;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count && !repeated; i++)
        if (text_equal(names[i - 1], names[i]))
            repeated = names[i];
    free(names);
    return repeated;
}

cJSON *json_member(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

const char *json_string(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(json_member(object, name));
}

int64_t json_integer(const cJSON *object, const char *name)
{
    const cJSON *member = json_member(object, name);

    if (!member || !(cJSON_IsNumber(member) || cJSON_IsRaw(member)))
        return 0;
    if (member->valuestring)
        return strtoll(member->valuestring, NULL, 10);
    return (int64_t)MAX(-0x1p53, MIN(member->valuedouble, 0x1p53));
}

bool json_flag(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(json_member(object, name));
}

void json_add_integer(cJSON *object, const char *name, int64_t number)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRId64, number);
    cJSON_AddRawToObject(object, name, digits);
}

void json_add_string(cJSON *object, const char *name, const char *text)
{
    cJSON_AddItemToObject(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_instant(cJSON *object, const char *name, int64_t instant)
{
    json_add_string(object, name, instant ? clock_timestamp(instant).text : NULL);
}

void json_push_string(cJSON *array, const char *text)
{
    cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

void json_push_once(cJSON *array, const char *text)
{
    FOR_EACH_JSON (item, array)
        if (text_equal(item->valuestring, text))
            return;
    if (text)
        json_push_string(array, text);
}

cJSON *json_push_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}

static void make_numbers_raw(cJSON *item)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item) && item->valuestring)
            item->type = cJSON_Raw;
        make_numbers_raw(item->child);
    }
}

cJSON *json_exact_copy(const cJSON *parsed)
{
    cJSON *copy = cJSON_Duplicate(parsed, true);

    make_numbers_raw(copy);
    return copy;
}

void json_write(struct buffer *out, const cJSON *value)
{
    char *text = memory_check(cJSON_PrintUnformatted(value));

    buffer_puts(out, text);
    cJSON_free(text);
}

void json_write_string(struct buffer *out, const char *text)
{
    cJSON *string = cJSON_CreateStringReference(text);

    json_write(out, string);
    cJSON_Delete(string);
}

char *json_text(struct arena *arena, const cJSON *value)
{
    struct buffer text = {0};

    json_write(&text, value);
    return buffer_finish(&text, arena);
}

void json_print(cJSON *value)
{
    SCOPED(buffer) text = {0};

    json_write(&text, value);
    puts(buffer_text(&text));
    cJSON_Delete(value);
}

static void *allocate(size_t size)
{
    return parse_arena ? arena_alloc(parse_arena, size, 1) : memory_check(malloc(size));
}

static void release(void *pointer)
{
    if (!parse_arena)
        free(pointer);
}

void json_init(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, release});
}
