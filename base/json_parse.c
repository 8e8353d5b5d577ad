/* The half of json.h that reads. */
#include "base/json.h"

#include "base/text.h"

#include <ctype.h>
#include <pthread.h>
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

/* The values are cJSON's to read, one at a time; only the brackets between them are read here. */
struct thin_parse {
    struct arena *arena;
    const char *at;
    const char *end;
    struct arena dropped;
    const char *dropped_from;
};

static bool skip_to(struct thin_parse *parse, char wanted)
{
    while (isspace((unsigned char)*parse->at))
        parse->at++;
    const bool found = *parse->at == wanted;
    parse->at += found;
    return found;
}

static cJSON *read_scalar(struct thin_parse *parse, struct arena *arena)
{
    const char *start = parse->at;

    pthread_mutex_lock(&parser_lock);
    parse_arena = arena;
    cJSON *item =
        cJSON_ParseWithLengthOpts(start, (size_t)(parse->end - start) + 1, &parse->at, false);
    parse_arena = NULL;
    pthread_mutex_unlock(&parser_lock);
    keep_digits(item, start, arena);
    return item;
}

static cJSON *read_thinly(struct thin_parse *parse, const char *path, int depth);

/* `kept` counts the members with the whole name, and those with its first part. */
static bool read_member(struct thin_parse *parse, cJSON *object, const char *path, int *kept,
                        int depth)
{
    if (!skip_to(parse, '"'))
        return false;
    parse->at--;
    const cJSON *name = read_scalar(parse, &parse->dropped);
    if (!name || !skip_to(parse, ':'))
        return false;
    const size_t size = strlen(name->valuestring);
    const bool whole = text_equal(name->valuestring, path);
    if (!path || !(whole || (size == strcspn(path, ".") && text_starts(path, name->valuestring)))
        || kept[whole] == 2)
        return read_thinly(parse, NULL, depth) != NULL;
    kept[whole]++;
    cJSON *member = read_thinly(parse, path + size + !whole, depth);
    if (!member)
        return false;
    member->string = arena_copy(parse->arena, path, size);
    member->next = object->child;
    object->child = member;
    return true;
}

/* With a NULL `path` the result only tells that the value was sound. */
static cJSON *read_thinly(struct thin_parse *parse, const char *path, int depth)
{
    enum { DROPPED_TEXT_BYTES = 8 << 10 };
    static cJSON unkept;
    int kept[2] = {0};

    if (parse->at - parse->dropped_from > DROPPED_TEXT_BYTES) {
        arena_free(&parse->dropped);
        parse->dropped_from = parse->at;
    }
    const bool object = skip_to(parse, '{');
    if (!object && !skip_to(parse, '['))
        return read_scalar(parse, path ? parse->arena : &parse->dropped);
    cJSON *container = path ? ARENA_NEW(parse->arena, cJSON, 1) : &unkept;
    const char closer = object ? '}' : ']';
    if (depth == CJSON_NESTING_LIMIT)
        return NULL;
    if (path)
        container->type = object ? cJSON_Object : cJSON_Array;
    if (skip_to(parse, closer))
        return container;
    do {
        if (object ? !read_member(parse, container, path, kept, depth + 1)
                   : !read_thinly(parse, NULL, depth + 1))
            return NULL;
    } while (skip_to(parse, ','));
    return skip_to(parse, closer) ? container : NULL;
}

bool json_parse_path_in(struct arena *arena, const char *text, size_t size, const char *path,
                        cJSON **root, struct error *err)
{
    struct thin_parse parse = {arena, text, text + size, .dropped_from = text};

    *root = NULL;
    if (!check_text(text, size, err))
        return false;
    *root = read_thinly(&parse, path, 0);
    arena_free(&parse.dropped);
    if (*root && skip_to(&parse, '\0'))
        return true;
    *root = NULL;
    return refuse(text, parse.at, "not valid JSON", err);
}

/* The UTF-16 unit that the text starts with an escape of, or -1. */
static long escaped_unit(const char *at)
{
    unsigned char code[2];

    return text_starts(at, "\\u") && text_from_hex(code, at + 2, sizeof code)
               ? code[0] * 256L + code[1]
               : -1;
}

/* Gives the length of the escape, or of the pair. */
static size_t mask_escape(char *at)
{
    enum { SIZE = 6, HIGH = 0xd800, LOW = 0xdc00, HALF_BITS = 0x3ff };
    const long unit = escaped_unit(at);
    const long half = unit & ~HALF_BITS;

    if (half == HIGH && (escaped_unit(at + SIZE) & ~HALF_BITS) == LOW)
        return (size_t)2 * SIZE;
    if (!unit || half == HIGH || half == LOW)
        memset(at + 2, 'F', SIZE - 2);
    return at[1] ? 2 : 1;
}

static size_t mask_number(char *at)
{
    enum { LONGEST = 63 };
    const size_t size = strspn(at, "0123456789+-.eE");
    char *end = at;

    if (size > LONGEST)
        (void)strtod(at, &end);
    if (end == at + size) {
        memset(at, ' ', size);
        at[0] = '0', at[1] = '.', at[2] = '5';
    }
    return size;
}

void json_mask_unreadable(char *text)
{
    bool in_string = false;

    while (*text) {
        if (in_string && *text == '\\')
            text += mask_escape(text);
        else if (!in_string && (*text == '-' || isdigit((unsigned char)*text)))
            text += mask_number(text);
        else
            in_string ^= *text++ == '"';
    }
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
