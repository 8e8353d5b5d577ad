/* A target with a pattern matches whole texts, so no key ever becomes part of a LIKE or a glob. */
#include "adapters/sql/rows.h"

#include "base/stop.h"

struct pattern_texts {
    struct sql_scope *scope;
    const struct table_target *target;
    struct spelling *items;
    size_t count;
    struct set seen;
};

static void add_text(struct pattern_texts *texts, struct value text, size_t subject)
{
    struct arena *arena = texts->scope->sql.arena;

    if (value_set_add(&texts->seen, text))
        *ARENA_PUSH(arena, texts->items, texts->count) =
            (struct spelling){value_copy(arena, text), subject};
}

static void write_texts(struct pattern_texts *texts, struct spellings keys)
{
    const struct target *target = texts->target->target;
    SCOPED(buffer) text = {0};

    for (const struct spelling *key = keys.items; key < keys.items + keys.count; key++) {
        if (key->value.type != VALUE_TEXT)
            continue;
        buffer_truncate(&text, 0);
        pattern_example(target->pattern, key->value.bytes, &text);
        if (target_key_in(target, value_text(text.bytes)).type != VALUE_NULL)
            add_text(texts, value_text(text.bytes), key->subject);
    }
}

/* A text key that holds the separator cannot be read back, but the core must hear of its rows. */
static void consider(struct pattern_texts *texts, struct value text)
{
    const struct target *target = texts->target->target;
    const struct batch *batch = texts->scope->batch;
    const struct value key = target_key_in(target, text);
    struct span reading = {0};
    size_t subject = 0;

    if (key.type == VALUE_NULL || text.type != VALUE_TEXT)
        return;
    bool found = batch_find(batch, target->kind, key, &subject);
    while (!found && target->kind->key_type == KEY_TEXT
           && pattern_next_reading(target->pattern, (struct span){text.bytes, text.size}, &reading))
        found = batch_find(batch, target->kind,
                           value_bytes(VALUE_TEXT, reading.bytes, reading.size), &subject);
    if (found)
        add_text(texts, text, subject);
}

static bool read_texts(struct pattern_texts *texts, struct error *err)
{
    const struct table_target *target = texts->target;
    const struct sql_source source = {
        .table = target->table, .column = target->column, .where = target->target->where};
    struct cursor cursor = {0};
    bool ok = true;

    while (ok && !cursor.finished) {
        SCOPED(arena) arena = {0};
        struct values page = {0};

        ok = stop_check(err)
             && (sql_walk(&texts->scope->store->database, &source,
                          texts->scope->batch->config->catalog->page_size, &cursor, &arena, &page,
                          err)
                 || sql_read_error(target->target, err));
        for (size_t i = 0; ok && i < page.count; i++)
            consider(texts, page.items[i]);
    }
    buffer_free(&cursor.position);
    return ok;
}

bool sql_spell_patterns(struct sql_scope *scope, bool again, struct error *err)
{
    bool ok = true;

    FOR_EACH_TARGET (target, scope->targets) {
        const struct pattern *pattern = target->target->pattern;
        const struct spellings keys = scope->batch->spellings[target->target->index];
        struct pattern_texts texts = {.scope = scope, .target = target};

        if (!ok || !pattern || !keys.count || (again && pattern_is_exact(pattern)))
            continue;
        if (pattern_is_exact(pattern))
            write_texts(&texts, keys);
        else
            ok = read_texts(&texts, err);
        sql_sort(texts.items, texts.count);
        sql_capture_of(scope, target)->values = (struct spellings){texts.items, texts.count};
        set_free(&texts.seen);
    }
    return ok;
}
