/* What lies inside a column's values: keys in JSON, arrays and prefixed text; addresses; names of
 * files. None of it is a gap, since a catalog without it was complete by the names alone. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"

#include <ctype.h>
#include <string.h>

enum { MOST_PLACES = 40, MOST_VALUES = 50, MOST_DEPTH = 4, UUID_LENGTH = 36, LONGEST_ENDING = 5 };
enum { MOST_SCANNED = 8192, UUID_FIRST_DASH = 8 };

static const char host_letters[] = "abcdefghijklmnopqrstuvwxyz0123456789.-";

/* The values found at one path, or after one prefix. */
struct inner_place {
    const char *path;
    const char *pattern;
    const char *words; /* what its name says that it holds the id of */
    bool unreachable;  /* no `path` can say where it is */
    struct values values;
};

struct contents {
    struct survey *survey;
    struct column_facts *facts;
    struct arena *arena;
    struct inner_place *places;
    size_t count;
    bool has_pattern;
};

static void add_value(struct contents *contents, struct inner_place wanted, struct value value)
{
    struct inner_place *place = contents->places;

    while (place < contents->places + contents->count
           && !(text_equal(place->path, wanted.path) && text_equal(place->pattern, wanted.pattern)))
        place++;
    if (place == contents->places + contents->count) {
        if (contents->count >= MOST_PLACES && (wanted.path || wanted.pattern))
            return;
        place = ARENA_PUSH(contents->arena, contents->places, contents->count);
        *place = wanted;
    }
    if (place->values.count < MOST_VALUES)
        *ARENA_PUSH(contents->arena, place->values.items, place->values.count) = value;
}

/* "member" for member_ids, members and member.id. */
static const char *words_of(struct contents *contents, const char *name, const char *outer)
{
    const char *singular = name_singular(name, contents->arena);
    const char *referent = name_referent(singular, contents->arena);

    if (text_equal(singular, "id") || text_equal(singular, "uuid"))
        return outer;
    return referent ? referent : singular;
}

static bool is_address(const char *text)
{
    const char *at = strchr(text, '@');

    return at && at > text && strchr(at, '.') && !strpbrk(text, " /{\"") && !strchr(at + 1, '@');
}

/* Finds what no target can reach: addresses and uuids in the middle of a text. */
static void scan_text(struct contents *contents, const char *text)
{
    const size_t size = strnlen(text, MOST_SCANNED);
    struct key key;

    for (size_t i = 1; i < size; i++) {
        const size_t host = text[i] == '@' ? strspn(text + i + 1, host_letters) : 0;

        contents->facts->has_addresses |=
            host > 1 && isalnum((unsigned char)text[i - 1]) && memchr(text + i + 1, '.', host - 1);
        if (text[i] != '-' || i < UUID_FIRST_DASH || size <= UUID_LENGTH
            || i - UUID_FIRST_DASH + UUID_LENGTH > size)
            continue;
        const struct value part =
            value_text(arena_copy(contents->arena, text + i - UUID_FIRST_DASH, UUID_LENGTH));
        if (key_parse(KEY_UUID, part, &key, NULL) == KEY_VALID)
            add_value(contents, (struct inner_place){.words = "", .unreachable = true}, part);
    }
}

static void walk_json(struct contents *contents, const cJSON *item, struct inner_place place,
                      int depth)
{
    if (cJSON_IsString(item))
        scan_text(contents, item->valuestring);
    if (cJSON_IsString(item) && is_address(item->valuestring))
        contents->facts->has_addresses = true;
    else if (depth && (cJSON_IsString(item) || cJSON_IsNumber(item))
             && !name_is_secret(place.words))
        add_value(contents, place,
                  cJSON_IsNumber(item) && !strpbrk(item->valuestring, ".eE")
                      ? value_integer(value_as_integer(value_text(item->valuestring)))
                      : value_text(item->valuestring));
    place.unreachable |= strchr(place.path, '*') != NULL && item->child;
    FOR_EACH_JSON (inner, depth < MOST_DEPTH ? item : NULL) {
        struct inner_place next = place;
        const char *quote = inner->string && strpbrk(inner->string, ".[]*' ") ? "\"" : "";

        if (inner->string && (!*inner->string || strpbrk(inner->string, "\"\\\t\r\n")))
            continue;
        next.path = inner->string ? arena_printf(contents->arena, "%s.%s%s%s", place.path, quote,
                                                 inner->string, quote)
                                  : arena_printf(contents->arena, "%s[*]", place.path);
        next.words = inner->string ? words_of(contents, inner->string, place.words) : place.words;
        walk_json(contents, inner, next, depth + 1);
    }
}

/* An array as the server writes it. A key that needs quotes is passed over. */
static void walk_array(struct contents *contents, const char *text, struct inner_place place)
{
    place.path = "$[*]";
    for (const char *at = text + 1; *at;
         at += strcspn(at, ",}") + (at[strcspn(at, ",}")] != '\0')) {
        const char *element = arena_copy(contents->arena, at, strcspn(at, ",}"));

        contents->facts->has_addresses |= is_address(element);
        if (*element && !text_equal(element, "NULL") && !is_address(element))
            add_value(contents, place, value_text(element));
    }
}

/* The key follows the last punctuation, or is a uuid at the end. */
static void split_prefixed(struct contents *contents, const char *text)
{
    const size_t size = strlen(text);
    size_t start = size > UUID_LENGTH ? size - UUID_LENGTH : 0;
    struct key key;

    if (!start || key_parse(KEY_UUID, value_text(text + start), &key, NULL) != KEY_VALID)
        for (start = size; start && !strchr(":/_|#=", text[start - 1]);)
            start--;
    if (start < 2 || start == size || !ispunct((unsigned char)text[start - 1])
        || strpbrk(text, "*{\\ "))
        return;
    size_t word = start - 1;
    while (word && isalpha((unsigned char)text[word - 1]))
        word--;
    add_value(contents,
              (struct inner_place){
                  .pattern = arena_printf(contents->arena, "%.*s{key}", (int)start, text),
                  .words = name_singular(arena_copy(contents->arena, text + word, start - 1 - word),
                                         contents->arena)},
              value_text(text + start));
}

static bool is_file_name(const char *text)
{
    const char *ending = strrchr(text, '.');

    return !strchr(text, '\n')
           && (strchr(text, '/') || (ending && ending[1] && strlen(ending) <= LONGEST_ENDING));
}

static void take_apart(struct contents *contents, struct value value)
{
    struct column_facts *facts = contents->facts;
    const struct inner_place whole = {.path = "$",
                                      .words = words_of(contents, facts->column->name, "")};
    struct error unreported;
    cJSON *json = NULL;

    if (value.type != VALUE_TEXT && value.type != VALUE_BLOB)
        return;
    if (value.bytes[0] == '{' && strstr(facts->column->type, "[]")) {
        walk_array(contents, value.bytes, whole);
    } else if (value.size && strchr("{[", value.bytes[0])
               && json_parse_in(contents->arena, value.bytes, value.size, &json, &unreported)) {
        walk_json(contents, json, whole, 0);
    } else if (value.type == VALUE_TEXT && is_address(value.bytes)) {
        facts->has_addresses = true;
    } else if (value.type == VALUE_TEXT) {
        facts->has_file_names |= is_file_name(value.bytes);
        split_prefixed(contents, value.bytes);
        scan_text(contents, value.bytes);
    }
}

/* PostgreSQL has `path` only for its own JSON and arrays. */
static bool can_reach(const struct contents *contents, const struct inner_place *place)
{
    const struct column *column = contents->facts->column;
    const bool typed = contents->facts->table->table->schema != NULL;

    return !contents->survey->plain_only && !place->unreachable
           && (!typed
               || (place->pattern ? column->holds == COLUMN_TEXT : column->holds == COLUMN_OTHER));
}

static void propose_place(struct contents *contents, const struct inner_place *place,
                          const struct subject_kind *kind, const struct sample_counts *counts)
{
    struct survey *survey = contents->survey;
    const char *where = place->path      ? place->path
                        : place->pattern ? place->pattern
                                         : "some place in its text";
    const char *evidence = counts_tell(counts, kind, survey->arena);
    const bool reachable = can_reach(contents, place);
    struct proposal *proposal =
        survey_propose(survey, contents->facts, reachable ? ADVICE_TARGET : ADVICE_LEFTOVER,
                       "holds keys of \"%s\" at %s; %s", kind->name, where, evidence);

    proposal->gap = false;
    contents->has_pattern |= place->pattern != NULL;
    if (!reachable) {
        proposal->check = "coverage";
        proposal->remedy = "No target can reach them, so the application must erase them.";
        return;
    }
    proposal->kind = kind;
    *(place->path ? &proposal->path : &proposal->pattern) = arena_string(survey->arena, where);
    proposal->can_unlink |= place->path != NULL;
    contents->facts->table->lists_people |= place->path && strchr(place->path, '*');
    if (kind->key_type == KEY_INTEGER
        && !name_ends_with(place->words, survey->kind_words[kind->number].kind))
        survey_ask(survey, proposal, "Does it hold keys of \"%s\"? %s.", kind->name, evidence);
}

static bool is_anywhere(const struct inner_place *place)
{
    return !place->path && !place->pattern;
}

/* Only a uuid shows by itself that it is a key, and nothing else is sent without a name for it. */
static bool judge_place(struct contents *contents, const struct inner_place *place,
                        struct error *err)
{
    const struct catalog *catalog = contents->survey->config->catalog;
    struct sample_counts counts;

    for (size_t i = 0; i < contents->facts->paths.count; i++)
        if (text_equal(contents->facts->paths.items[i].bytes, place->path))
            return true;
    for (const struct subject_kind *kind = catalog->kinds;
         kind < catalog->kinds + catalog->kind_count; kind++) {
        if (kind->key_type != KEY_UUID && !facts_name_person(contents->survey, place->words, kind))
            continue;
        if (!survey_count(contents->survey, kind, place->values, &counts, err))
            return false;
        if (counts_mostly_living(&counts) || (counts.living && is_anywhere(place))) {
            propose_place(contents, place, kind, &counts);
            break;
        }
    }
    return true;
}

static bool may_have_contents(const struct column_facts *facts)
{
    const struct column *column = facts->column;

    if (facts->link == LINK_FOREIGN_KEY || name_is_secret(facts->words))
        return false;
    return column->holds == COLUMN_TEXT || column->holds == COLUMN_ANY
           || strstr(column->type, "json") || strstr(column->type, "[]");
}

bool contents_examine(struct survey *survey, struct column_facts *facts, struct values sample,
                      struct arena *scratch, struct error *err)
{
    struct contents contents = {survey, facts, .arena = scratch};

    if (!may_have_contents(facts))
        return true;
    if (!sample.items && !survey_sample(survey, facts->table, facts->column, scratch, &sample, err))
        return false;
    for (size_t i = 0; i < sample.count; i++)
        take_apart(&contents, sample.items[i]);
    for (size_t i = 0; i < contents.count; i++)
        if (!is_anywhere(&contents.places[i]) && !judge_place(&contents, &contents.places[i], err))
            return false;
    /* A pattern that has been proposed finds the same keys. */
    for (size_t i = 0; !contents.has_pattern && i < contents.count; i++)
        if (is_anywhere(&contents.places[i]) && !judge_place(&contents, &contents.places[i], err))
            return false;
    if (facts->listed && facts->has_addresses && !facts->assigned) {
        struct proposal *proposal =
            survey_propose(survey, facts, ADVICE_LEFTOVER,
                           "holds addresses, which stay in the rows that are not deleted");

        proposal->check = "address";
        proposal->remedy = "Let a target \"delete\" those rows, or \"anonymize\" them with the "
                           "column under \"set\".";
    }
    return true;
}
