#include "core/ports/batch.h"

#include "base/text.h"
#include "core/ports/id.h"

#include <stdlib.h>
#include <string.h>

/* A subject's name in a set: its kind's number, then its key. */
struct subject_name {
    char bytes[sizeof(size_t) + KEY_TEXT_LIMIT];
    size_t size;
};

static void name_subject(const struct subject *subject, struct subject_name *name)
{
    const size_t number = subject->kind->number;

    memcpy(name->bytes, &number, sizeof number);
    memcpy(name->bytes + sizeof number, key_bytes(&subject->key), subject->key.size);
    name->size = sizeof number + subject->key.size;
}

bool subject_from_text(const struct catalog *catalog, const char *kind, const char *key,
                       struct subject *subject)
{
    for (size_t i = 0; i < catalog->swept_kind_count; i++) {
        subject->kind = &catalog->kinds[i];
        if (text_equal(subject->kind->name, kind))
            return key_parse(subject->kind->key_type, value_text(key), &subject->key, NULL)
                   == KEY_VALID;
    }
    return false;
}

size_t subject_index_add(struct set *set, const struct subject *subject)
{
    struct subject_name name;

    name_subject(subject, &name);
    return set_add(set, name.bytes, name.size);
}

bool subject_index_find(const struct set *set, const struct subject *subject, size_t *number)
{
    struct subject_name name;

    name_subject(subject, &name);
    return set_find(set, name.bytes, name.size, number);
}

bool batch_find(const struct batch *batch, const struct subject_kind *kind, struct value stored,
                size_t *place)
{
    struct subject subject = {.kind = kind};

    return key_parse(kind->key_type, stored, &subject.key, NULL) == KEY_VALID
           && subject_index_find(&batch->places, &subject, place);
}

bool batch_find_owner(const struct batch *batch, const struct target *target, struct value stored,
                      size_t *place)
{
    const struct followed *followed = &batch->followed[target->index];
    SCOPED(buffer) scratch = {0};
    size_t number = 0;

    if (!target->pointer)
        return batch_find(batch, target->kind, stored, place);
    if (!followed_find(followed, followed_bytes(stored, &scratch), &number))
        return false;
    *place = followed->owners[number];
    return true;
}

void spelling_list_add(struct spelling_list *list, struct span value, bool blobs, size_t place,
                       struct arena *arena)
{
    const struct value text = value_copy(arena, value_bytes(VALUE_TEXT, value.bytes, value.size));
    const struct value blob = value_bytes(VALUE_BLOB, text.bytes, text.size);
    enum key_form stored = FORM_UNUSUAL;
    struct key key;

    *ARENA_PUSH(arena, list->items, list->count) = (struct spelling){text, place};
    if (blobs)
        *ARENA_PUSH(arena, list->items, list->count) = (struct spelling){blob, place};
    const bool minus = text.size && *text.bytes == '-';
    const struct value digits = value_bytes(VALUE_TEXT, text.bytes + minus, text.size - minus);
    if (key_parse(KEY_INTEGER, digits, &key, &stored) != KEY_MALFORMED && stored == FORM_TEXT) {
        *ARENA_PUSH(arena, list->items, list->count) =
            (struct spelling){value_integer(minus ? -key.integer : key.integer), place};
        return;
    }
    const bool packed = blobs && !text_valid(text.bytes, text.size);
    if (key_parse(KEY_UUID, packed ? blob : text, &key, &stored) != KEY_VALID)
        return;
    for (enum key_form form = 0; form < FORM_UNUSUAL; form++)
        if (form != stored && key_forms(KEY_UUID) & FORM_BIT(form))
            *ARENA_PUSH(arena, list->items, list->count) =
                (struct spelling){key_spell(&key, form, arena), place};
}

static unsigned forms_to_try(const struct target *target, const struct spelling_hints *hints)
{
    const unsigned usual = key_forms(target->kind->key_type);
    const unsigned seen = hints ? hints[target->index].forms & usual : 0;

    return seen ? seen : usual;
}

static struct spellings spell_usually(struct batch *batch, const struct subject_kind *kind,
                                      unsigned forms)
{
    struct spelling *items =
        ARENA_NEW(&batch->arena, struct spelling, batch->count * (size_t)__builtin_popcount(forms));
    size_t count = 0;

    for (size_t place = 0; place < batch->count; place++) {
        const struct subject *subject = &batch->subjects[place];

        for (enum key_form form = 0; subject->kind == kind && form < FORM_UNUSUAL; form++)
            if (forms & FORM_BIT(form))
                items[count++] =
                    (struct spelling){key_spell(&subject->key, form, &batch->arena), place};
    }
    return (struct spellings){items, count};
}

static struct spellings add_unusual(struct batch *batch, const struct subject_kind *kind,
                                    struct spellings usual, struct values unusual)
{
    struct spelling *extra = NULL;
    size_t count = 0;

    for (size_t i = 0; i < unusual.count; i++) {
        size_t place = 0;

        if (batch_find(batch, kind, unusual.items[i], &place))
            *ARENA_PUSH(&batch->arena, extra, count) = (struct spelling){unusual.items[i], place};
    }
    if (!count)
        return usual;
    struct spelling *all = ARENA_NEW(&batch->arena, struct spelling, usual.count + count);
    for (size_t i = 0; i < usual.count; i++)
        all[i] = usual.items[i];
    memcpy(all + usual.count, extra, count * sizeof *all);
    return (struct spellings){all, usual.count + count};
}

static struct spellings spell_dangling(struct batch *batch, const struct subject_kind *kind)
{
    const struct instance_tag tag = instance_tag(batch->config);
    struct spelling *items = NULL;
    size_t count = 0;

    for (size_t place = 0; place < batch->count; place++)
        if (batch->subjects[place].kind == kind
            && id_key_has_tag(&batch->subjects[place].key, tag.text))
            *ARENA_PUSH(&batch->arena, items, count) =
                (struct spelling){id_from_key(&batch->subjects[place].key, &batch->arena), place};
    return (struct spellings){items, count};
}

static void spell_targets(struct batch *batch, const struct spelling_hints *hints)
{
    const struct target *targets = batch->config->targets;
    const size_t count = batch->config->target_count;
    struct spellings *lists = ARENA_NEW(&batch->arena, struct spellings, count);

    for (size_t i = 0; i < count; i++) {
        if (targets[i].dangling_kind)
            lists[i] = spell_dangling(batch, targets[i].dangling_kind);
        if (!target_has_keys(&targets[i]))
            continue;
        const unsigned forms = forms_to_try(&targets[i], hints);
        size_t twin = 0;
        while (!target_has_keys(&targets[twin]) || targets[twin].kind != targets[i].kind
               || forms_to_try(&targets[twin], hints) != forms)
            twin++;
        lists[i] = twin < i ? lists[twin] : spell_usually(batch, targets[i].kind, forms);
    }
    for (size_t i = 0; hints && i < count; i++)
        if (target_has_keys(&targets[i]))
            lists[i] = add_unusual(batch, targets[i].kind, lists[i], hints[i].unusual);
    batch->spellings = lists;
}

void batch_init(struct batch *batch, const struct store_config *config,
                const struct subject *subjects, size_t count, const struct spelling_hints *hints)
{
    *batch = (struct batch){.config = config, .count = count};
    struct subject *copies = ARENA_NEW(&batch->arena, struct subject, count);

    for (size_t i = 0; i < count; i++) {
        copies[i] = subjects[i];
        subject_index_add(&batch->places, &subjects[i]);
    }
    batch->subjects = copies;
    batch->followed = ARENA_NEW(&batch->arena, struct followed, config->target_count);
    spell_targets(batch, hints);
}

bool batch_applies(const struct batch *batch, const struct target *target)
{
    return !batch->freezing || target->freezes;
}

/* In a store with tables, the other targets' keys may lead to children that freeze. */
void batch_narrow_to_freeze(struct batch *batch)
{
    const struct store_config *config = batch->config;

    batch->freezing = true;
    for (size_t i = 0; !config->driver->has_tables && i < config->target_count; i++)
        if (!config->targets[i].freezes)
            batch->spellings[i] = (struct spellings){0};
}

void batch_free(struct batch *batch)
{
    if (batch->held)
        batch_free(batch->held);
    if (batch->beside)
        batch_free(batch->beside);
    for (size_t i = 0; batch->followed && i < batch->config->target_count; i++)
        followed_free(&batch->followed[i]);
    set_free(&batch->places);
    arena_free(&batch->arena);
    *batch = (struct batch){0};
}

void tally_push(struct tally *tally, struct tally_item item)
{
    struct tally_item *last = tally->count ? &tally->items[tally->count - 1] : NULL;

    if (last && last->target == item.target && last->subject == item.subject
        && last->others == item.others) {
        last->rows += item.rows;
        return;
    }
    tally->items =
        memory_reserve(tally->items, &tally->capacity, tally->count + 1, sizeof *tally->items);
    tally->items[tally->count++] = item;
}

void tally_add(struct tally *tally, size_t target, size_t subject, int64_t rows)
{
    if (rows)
        tally_push(tally, (struct tally_item){target, subject, rows, false});
}

void tally_free(struct tally *tally)
{
    free(tally->items);
    *tally = (struct tally){0};
}

int64_t tally_erased_rows(const struct tally *tally, const struct store_config *config)
{
    int64_t rows = 0;

    for (size_t i = 0; i < tally->count; i++)
        rows += target_erases(&config->targets[tally->items[i].target]) ? tally->items[i].rows : 0;
    return rows;
}
