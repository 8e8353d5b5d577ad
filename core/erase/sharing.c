#include "core/erase/sharing.h"

#include "base/text.h"
#include "core/ports/id.h"
#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { VALUES_PER_SEARCH = 50000, LONGEST_PATH = 1024 };

/* The values of one follower, against the pointers that another has in the rows that stay. */
struct comparison {
    struct followed *followed;
    const struct target *own;
    const struct target *other;
    char separator;
    bool beyond_ascii; /* some address is, and the engines do not agree on its other case */
    /* In a store of names, the folders that those rows hold. Elsewhere their values, folded. */
    struct set held;
    struct buffer scratch;
    struct buffer name;
    struct buffer tidy;
};

/* What to ask for, so that every value that could matter comes back. */
struct wanted_values {
    struct spelling_list equal;
    struct spelling_list folded;
    struct spelling_list starts;
    struct set asked;
    struct arena arena;
};

static struct span span_of(const struct buffer *buffer)
{
    return (struct span){buffer_text(buffer), buffer->size};
}

/* Without empty segments and dots, as a file system reads it. */
static struct span tidy_path(struct span path, struct buffer *tidy)
{
    buffer_truncate(tidy, 0);
    for (struct span head = {0}, before = {0}; name_next_head(path, '/', &head); before = head) {
        const size_t start = before.bytes ? before.size + 1 : 0;
        const size_t size = head.size - start;
        size_t kept = tidy->size;

        if (size == 2 && memcmp(path.bytes + start, "..", 2) == 0) {
            while (kept && tidy->bytes[--kept] != '/')
                continue;
            buffer_truncate(tidy, kept);
        } else if (size > 1 || (size && path.bytes[start] != '.')) {
            buffer_add(tidy, "/", tidy->size > 0);
            buffer_add(tidy, path.bytes + start, size);
        }
    }
    return span_of(tidy);
}

bool sharing_is_fit(const struct target *follower, struct span value)
{
    const struct driver *driver = follower->store->driver;
    SCOPED(buffer) name = {0};
    SCOPED(buffer) tidy = {0};

    if (driver->has_tables)
        return true;
    if (!text_valid(value.bytes, value.size))
        return false;
    if (driver->separator != '/')
        return true;
    pointer_name(follower->pointer, value, &name);
    return name.size <= LONGEST_PATH && tidy_path(value, &tidy).size == value.size
           && tidy_path(span_of(&name), &tidy).size == name.size;
}

bool sharing_is_possible(const struct target *a, const struct target *b)
{
    if (a->store->driver->separator)
        return true;
    return text_equal(a->name, b->name) && (!a->column || strcasecmp(a->column, b->column) == 0)
           && (!a->where || !b->where || text_equal(a->where, b->where));
}

static void want(struct wanted_values *wanted, struct span value, bool blobs)
{
    const size_t before = wanted->asked.count;

    if (set_add(&wanted->asked, value.bytes, value.size) == before)
        spelling_list_add(&wanted->equal, value, blobs, 0, &wanted->arena);
}

static void want_text(struct spelling_list *list, struct span text, struct arena *arena)
{
    ARENA_PUSH(arena, list->items, list->count)->value =
        value_copy(arena, value_bytes(VALUE_TEXT, text.bytes, text.size));
}

static bool is_ascii(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((signed char)text.bytes[i] < 0)
            return false;
    return true;
}

/* An address in other letters is the same mailbox. */
static void want_value(struct comparison *comparison, struct wanted_values *wanted,
                       struct span value)
{
    want(wanted, value, comparison->followed->blobs);
    if (!memchr(value.bytes, '@', value.size) || !text_valid(value.bytes, value.size))
        return;
    comparison->beyond_ascii |= !is_ascii(value);
    text_trim(&value.bytes, &value.size);
    want_text(&wanted->folded, followed_lower(value, &comparison->scratch), &wanted->arena);
}

/* The other follower's values that would name this head of a name, or something in it. */
static void want_head(struct comparison *comparison, struct wanted_values *wanted, struct span head)
{
    const struct pointer *other = comparison->other->pointer;
    const size_t skipped = strlen(other->prefix);
    struct span value;

    if (pointer_value_in(other, head, &value)) {
        want(wanted, value, comparison->followed->blobs);
        if (other->folder && !*other->suffix)
            want(wanted, (struct span){value.bytes, value.size + 1}, comparison->followed->blobs);
    }
    if (strchr(other->suffix, comparison->separator) && head.size > skipped
        && memcmp(head.bytes, other->prefix, skipped) == 0)
        want(wanted, (struct span){head.bytes + skipped, head.size - skipped},
             comparison->followed->blobs);
}

static void want_name(struct comparison *comparison, struct wanted_values *wanted,
                      struct span value)
{
    const struct pointer *own = comparison->own->pointer;
    const struct pointer *other = comparison->other->pointer;
    struct buffer *whole = &comparison->name;
    struct span head = {0};

    if (!sharing_is_fit(comparison->own, value)) {
        want(wanted, value, comparison->followed->blobs);
        return;
    }
    pointer_name(own, value, whole);
    buffer_putc(whole, comparison->separator);
    const struct span name = {whole->bytes, whole->size - 1};
    while (name_next_head(name, comparison->separator, &head))
        if (own->folder || other->folder || head.size == name.size)
            want_head(comparison, wanted, head);
    const size_t common = MIN(whole->size, strlen(other->prefix));
    if (own->folder && memcmp(whole->bytes, other->prefix, common) == 0)
        want_text(&wanted->starts, (struct span){whole->bytes + common, whole->size - common},
                  &wanted->arena);
}

static void spare(struct followed *followed, struct span value)
{
    size_t number = 0;

    if (followed_find(followed, value, &number))
        bits_add(&followed->spared, number);
}

static void spare_name(struct comparison *comparison, struct span name)
{
    struct span value;

    if (pointer_value_in(comparison->own->pointer, name, &value))
        spare(comparison->followed, value);
}

static void note_name(struct comparison *comparison, struct span value)
{
    const struct pointer *own = comparison->own->pointer;
    const struct pointer *other = comparison->other->pointer;
    const bool paths = comparison->separator == '/';
    struct span head = {0};

    if (text_equal(own->prefix, other->prefix) && text_equal(own->suffix, other->suffix))
        spare(comparison->followed, value);
    pointer_name(other, value, &comparison->name);
    const struct span name = paths ? tidy_path(span_of(&comparison->name), &comparison->tidy)
                                   : span_of(&comparison->name);
    while (name_next_head(name, comparison->separator, &head))
        if (own->folder || head.size == name.size)
            spare_name(comparison, head);
    if (other->folder)
        set_add(&comparison->held, name.bytes, name.size);
}

static void note_endings(struct comparison *comparison, struct span path)
{
    for (struct span head = {0}; name_next_head(path, '/', &head) && head.size + 1 < path.size;)
        note_name(comparison, (struct span){path.bytes + head.size + 1, path.size - head.size - 1});
}

/* A URL or an absolute path may end in a value, whatever the root is called there. */
static void note_address(struct comparison *comparison, struct span value)
{
    SCOPED(buffer) text = {0};
    SCOPED(buffer) decoded = {0};

    buffer_add(&text, value.bytes, value.size);
    if (*text.bytes != '/' && !strstr(text.bytes, "://"))
        return;
    for (const char *at = text.bytes; *at && !strchr("?#", *at); at++) {
        char byte = *at;

        if (*at == '%' && isxdigit((unsigned char)at[1]) && text_from_hex(&byte, at + 1, 1))
            at += 2;
        buffer_putc(&decoded, byte);
    }
    note_endings(comparison, value);
    note_endings(comparison, span_of(&decoded));
}

struct span sharing_fold(struct span value, struct buffer *scratch)
{
    struct value part = value_bytes(text_valid(value.bytes, value.size) ? VALUE_TEXT : VALUE_BLOB,
                                    value.bytes, value.size);

    buffer_truncate(scratch, 0);
    id_fold(scratch, (struct values){&part, 1});
    return span_of(scratch);
}

static bool note_holder(void *context, struct value stored, size_t subject)
{
    struct comparison *comparison = context;
    const struct span value = followed_bytes(stored, &comparison->scratch);

    (void)subject;
    if (value.size && comparison->separator) {
        note_name(comparison, value);
        if (comparison->separator == '/')
            note_address(comparison, value);
    } else if (value.size) {
        const struct span folded = sharing_fold(value, &comparison->name);

        set_add(&comparison->held, folded.bytes, folded.size);
    }
    return true;
}

static bool note_foreign_holder(void *context, struct value stored, size_t subject)
{
    struct comparison *comparison = context;

    return is_ascii(followed_bytes(stored, &comparison->scratch))
           || note_holder(context, stored, subject);
}

static bool is_held(struct comparison *comparison, struct span value)
{
    struct span head = {0};

    if (!comparison->separator) {
        const struct span folded = sharing_fold(value, &comparison->name);

        return set_find(&comparison->held, folded.bytes, folded.size, NULL);
    }
    pointer_name(comparison->own->pointer, value, &comparison->name);
    while (name_next_head(span_of(&comparison->name), comparison->separator, &head))
        if (set_find(&comparison->held, head.bytes, head.size, NULL))
            return sharing_is_fit(comparison->own, value);
    return false;
}

static struct spellings listed(struct spelling_list list)
{
    return (struct spellings){list.items, list.count};
}

static bool search_from(struct comparison *comparison, size_t first, struct store *parent,
                        struct plan *plan, struct error *err)
{
    const struct followed *followed = comparison->followed;
    struct wanted_values wanted = {0};

    for (size_t i = first; i < MIN(first + VALUES_PER_SEARCH, followed->values.count); i++)
        if (!bits_has(&followed->spared, i))
            (comparison->separator ? want_name : want_value)(comparison, &wanted,
                                                             followed_value(followed, i));
    set_free(&wanted.asked);
    const struct pointer_search search = {.follower = comparison->other,
                                          .others = true,
                                          .equal = listed(wanted.equal),
                                          .folded = listed(wanted.folded),
                                          .starts = listed(wanted.starts),
                                          .untidy = !first && comparison->separator == '/',
                                          .visit = note_holder,
                                          .context = comparison};
    const bool ok = store_read_pointers(parent, plan, &search, err);
    arena_free(&wanted.arena);
    return ok;
}

static struct pointer_search all_others(const struct target *follower)
{
    static const struct spelling anything = {.value = {.type = VALUE_TEXT, .bytes = ""}};

    return (struct pointer_search){follower, .others = true, .starts = {&anything, 1}};
}

static bool compare(struct comparison comparison, struct store *parent, struct plan *plan,
                    struct error *err)
{
    struct followed *followed = comparison.followed;
    bool ok = true;

    for (size_t first = 0; ok && first < followed->values.count; first += VALUES_PER_SEARCH)
        ok = search_from(&comparison, first, parent, plan, err);
    struct pointer_search foreign = all_others(comparison.other);
    foreign.visit = note_foreign_holder;
    foreign.context = &comparison;
    ok = ok && (!comparison.beyond_ascii || store_read_pointers(parent, plan, &foreign, err));
    FOR_EACH_FOLLOWED (number, followed)
        if (comparison.held.count && is_held(&comparison, followed_value(followed, number)))
            bits_add(&followed->spared, number);
    set_free(&comparison.held);
    buffer_free(&comparison.scratch);
    buffer_free(&comparison.name);
    buffer_free(&comparison.tidy);
    return ok;
}

bool sharing_spare(struct batch *batch, struct store *parent, struct plan *plan, struct error *err)
{
    const struct store_config *config = batch->config;
    const struct target *const end = config->targets + config->target_count;

    for (const struct target *own = config->targets; own < end; own++) {
        struct followed *followed = &batch->followed[own->index];

        for (const struct target *other = config->targets;
             followed_count(followed) && target_erases(own) && other < end; other++)
            if (target_points_from(other, parent->config) && sharing_is_possible(own, other)
                && !compare((struct comparison){followed, own, other,
                                                .separator = config->driver->separator},
                            parent, plan, err))
                return false;
    }
    return true;
}

static bool note_any(void *any, struct value stored, size_t subject)
{
    SCOPED(buffer) scratch = {0};

    (void)subject;
    *(bool *)any |= followed_bytes(stored, &scratch).size > 0;
    return !*(bool *)any;
}

bool sharing_find_any(const struct batch *batch, struct store *parent, struct plan *plan, bool *any,
                      struct error *err)
{
    for (size_t i = 0; !*any && i < batch->config->target_count; i++) {
        struct pointer_search search = all_others(&batch->config->targets[i]);

        search.visit = note_any;
        search.context = any;
        if (target_points_from(search.follower, parent->config)
            && !store_read_pointers(parent, plan, &search, err))
            return false;
    }
    return true;
}
