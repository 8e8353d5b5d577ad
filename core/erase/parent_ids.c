/* A record is lines of text, with every name and byte string in hex:
 *
 *     s LIVING KIND KEY     the next subject
 *     l LINK                the link of the ids that follow
 *     SUBJECT TYPE VALUE    an id; a number is written as C prints it
 */
#include "core/erase/parent_ids.h"

#include "base/cipher.h"
#include "base/text.h"
#include "core/evidence/intent.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Of an entry that only keeps its subject. */
static const char no_link[] = "-";

static const char *prefix_of(const struct session *session, const struct store_config *config,
                             struct arena *arena)
{
    return arena_printf(arena, "parent-ids\n%s\n%s%s%s\n", config->catalog->job, config->name,
                        config->instance ? "\t" : "", intent_instance(session, config).text);
}

/* No kind of subject has a line break in its name, so the key is never a tombstone. */
static struct hash cipher_key(const struct session *session)
{
    return hasher_hash(session->hasher, "\nparent ids\n", "", 0);
}

static bool keeps_ids(const struct target *target)
{
    return target->via_table && target_erases(target);
}

static bool may_have_records(const struct store_config *config)
{
    bool may = config->ancestors || (config->driver->has_tables && !config->instance);

    for (size_t i = 0; i < config->target_count; i++)
        may |= keeps_ids(&config->targets[i]);
    return may;
}

static const char *link_of(const struct target *target, struct arena *arena)
{
    const char *names = arena_printf(arena, "%s\n%s\n%s\n%s", target->name, target->column,
                                     target->via_table, target->via_column);
    const struct hash hash = hash_sha256(names, strlen(names));

    return arena_string(arena, hash_to_text(&hash).text);
}

static void write_subject(struct buffer *text, const struct kept_subject *kept)
{
    struct key_text key;

    key_to_text(&kept->subject.key, &key);
    buffer_printf(text, "s %d ", kept->living);
    buffer_hex(text, kept->subject.kind->name, strlen(kept->subject.kind->name));
    buffer_putc(text, ' ');
    buffer_hex(text, key.text, strlen(key.text));
    buffer_putc(text, '\n');
}

static void write_id(struct buffer *text, size_t subject, struct value value)
{
    buffer_printf(text, "%zu %d ", subject, (int)value.type);
    if (value.type == VALUE_INTEGER)
        buffer_printf(text, "%" PRId64, value.integer);
    else if (value.type == VALUE_REAL)
        buffer_printf(text, "%a", value.real);
    else
        buffer_hex(text, value.bytes, value.size);
    buffer_putc(text, '\n');
}

/* Only subjects that have an id are written. */
static struct fact seal(const struct session *session, const struct kept_record *record,
                        struct arena *arena)
{
    const struct hash key = cipher_key(session);
    size_t *numbers = ARENA_NEW(arena, size_t, record->subject_count); /* plus one */
    struct buffer text = {0};
    struct buffer sealed = {0};
    size_t written = 0;

    if (!record->id_count)
        return (struct fact){record->name, NULL};
    for (size_t i = 0; i < record->id_count; i++) {
        const struct kept_id *id = &record->ids[i];

        if (!numbers[id->subject]) {
            write_subject(&text, &record->subjects[id->subject]);
            numbers[id->subject] = ++written;
        }
        if (!i || id->link != id[-1].link)
            buffer_printf(&text, "l %s\n", id->link);
        write_id(&text, numbers[id->subject] - 1, id->value);
    }
    cipher_seal(&sealed, &key, text.bytes, text.size);
    buffer_free(&text);
    return (struct fact){record->name, buffer_finish(&sealed, arena)};
}

static struct value read_hex(enum value_type type, const char *digits, struct arena *arena)
{
    const size_t size = strcspn(digits, " \n") / 2;
    char *bytes = ARENA_NEW(arena, char, size + 1);

    text_from_hex(bytes, digits, size);
    return value_bytes(type, bytes, size);
}

/* Its kind is NULL if the catalog no longer has one that fits. */
static struct kept_subject read_subject(const struct catalog *catalog, const char *words,
                                        struct arena *arena)
{
    const char *name = read_hex(VALUE_TEXT, words + 2, arena).bytes;
    const char *key = read_hex(VALUE_TEXT, words + 3 + 2 * strlen(name), arena).bytes;
    struct kept_subject kept = {.living = words[0] == '1'};

    if (!subject_from_text(catalog, name, key, &kept.subject))
        kept.subject.kind = NULL;
    return kept;
}

static struct kept_id read_id(const char *line, const char *link, struct arena *arena)
{
    char *rest = NULL;
    struct kept_id id = {.subject = strtoull(line, &rest, 10), .link = link};
    const enum value_type type = (enum value_type)strtol(rest, &rest, 10);

    if (type == VALUE_INTEGER)
        id.value = value_integer(strtoll(rest, NULL, 10));
    else if (type == VALUE_REAL)
        id.value = (struct value){.type = VALUE_REAL, .real = strtod(rest, NULL)};
    else
        id.value = read_hex(type, rest + 1, arena);
    return id;
}

/* The cipher has proved that seal() wrote the text. */
static void read_record(const struct catalog *catalog, const char *text, struct kept_record *record,
                        struct arena *arena)
{
    const char *link = NULL;

    for (const char *line = text; *line; line += strcspn(line, "\n") + 1) {
        if (*line == 's') {
            *ARENA_PUSH(arena, record->subjects, record->subject_count) =
                read_subject(catalog, line + 2, arena);
        } else if (*line == 'l') {
            link = arena_copy(arena, line + 2, strcspn(line + 2, "\n"));
        } else {
            const struct kept_id id = read_id(line, link, arena);

            if (id.subject < record->subject_count && record->subjects[id.subject].subject.kind)
                *ARENA_PUSH(arena, record->ids, record->id_count) = id;
        }
    }
}

bool parent_ids_load(struct session *session, const struct store_config *config,
                     struct arena *arena, struct parent_ids *kept, struct error *err)
{
    const struct hash key = cipher_key(session);
    struct facts facts = {0};
    bool ok = !may_have_records(config)
              || session_facts(session, prefix_of(session, config, arena), arena, &facts, err);

    *kept = (struct parent_ids){ARENA_NEW(arena, struct kept_record, facts.count), 0};
    for (size_t i = 0; ok && i < facts.count; i++) {
        struct kept_record *record = &kept->records[kept->count++];
        SCOPED(buffer) text = {0};

        record->name = facts.items[i].name;
        ok =
            cipher_open(&text, &key, facts.items[i].value)
            || error_set(err, ERROR_PERMANENT,
                         "the parents' ids that the ledger keeps for %s are damaged", config->title)
            || error_hint(err, "Restore the ledger, or delete its facts whose names start with "
                               "\"parent-ids\" and look for children without a parent by hand.");
        read_record(session->catalog, buffer_text(&text), record, arena);
    }
    return ok;
}

static struct spellings ids_for(const struct parent_ids *kept, struct batch *batch,
                                const struct target *target)
{
    const char *link = link_of(target, &batch->arena);
    struct spelling *items = NULL;
    size_t count = 0;

    for (size_t r = 0; r < kept->count; r++) {
        const struct kept_record *record = &kept->records[r];

        for (const struct kept_id *id = record->ids; id < record->ids + record->id_count; id++) {
            const struct subject *subject = &record->subjects[id->subject].subject;
            size_t place = 0;

            if ((!target->kind || target->kind == subject->kind || subject->kind->dangling)
                && subject_index_find(&batch->places, subject, &place)
                && text_equal(id->link, link))
                *ARENA_PUSH(&batch->arena, items, count) = (struct spelling){id->value, place};
        }
    }
    return (struct spellings){items, count};
}

void parent_ids_attach(const struct parent_ids *kept, struct batch *batch)
{
    const struct store_config *config = batch->config;
    struct spellings *ids = ARENA_NEW(&batch->arena, struct spellings, config->target_count);

    for (size_t i = 0; kept->count && i < config->target_count; i++)
        if (keeps_ids(&config->targets[i]))
            ids[i] = ids_for(kept, batch, &config->targets[i]);
    batch->kept_ids = ids;
}

struct fact parent_ids_fact(const struct session *session, const char *name,
                            const struct batch *batch, const struct plan *plan, const bool *ended,
                            bool living, struct arena *arena)
{
    const struct store_config *config = batch->config;
    SCOPED(arena) scratch = {0};
    struct kept_record record = {name, ARENA_NEW(&scratch, struct kept_subject, batch->count),
                                 batch->count, NULL, 0};
    unsigned long long chance = 0;

    hash_random(&chance, sizeof chance);
    if (!name)
        record.name = arena_printf(arena, "%s%llx", prefix_of(session, config, arena), chance);
    for (size_t i = 0; i < batch->count; i++)
        record.subjects[i] = (struct kept_subject){batch->subjects[i], living};
    for (size_t t = 0; plan->parent_ids && t < config->target_count; t++) {
        if (!keeps_ids(&config->targets[t]))
            continue;
        const char *link = link_of(&config->targets[t], &scratch);
        const struct spellings ids = plan->parent_ids[t];
        for (size_t i = 0; i < ids.count; i++)
            if (!ended || !ended[ids.items[i].subject])
                *ARENA_PUSH(&scratch, record.ids, record.id_count) =
                    (struct kept_id){ids.items[i].subject, link, ids.items[i].value};
    }
    for (size_t i = 0; config->ancestors && i < batch->count; i++)
        if (!ended || !ended[i])
            *ARENA_PUSH(&scratch, record.ids, record.id_count) =
                (struct kept_id){i, no_link, value_integer(0)};
    return seal(session, &record, arena);
}

static void drop_ended(struct kept_record *record, const struct batch *batch, const bool *ended)
{
    size_t count = 0;
    size_t place = 0;

    for (size_t i = 0; i < record->id_count; i++)
        if (!subject_index_find(&batch->places, &record->subjects[record->ids[i].subject].subject,
                                &place)
            || !ended[place])
            record->ids[count++] = record->ids[i];
    record->id_count = count;
}

static void drop_reused(struct kept_record *record, const char *link, struct spellings reused)
{
    SCOPED(set) values = {0};
    size_t count = 0;

    for (size_t i = 0; i < reused.count; i++)
        value_set_add(&values, reused.items[i].value);
    for (size_t i = 0; i < record->id_count; i++)
        if (!text_equal(record->ids[i].link, link) || !value_set_has(&values, record->ids[i].value))
            record->ids[count++] = record->ids[i];
    record->id_count = count;
}

bool parent_ids_forget(struct session *session, struct parent_ids *kept, const struct batch *batch,
                       const struct plan *plan, const bool *ended, struct fact own,
                       struct error *err)
{
    SCOPED(arena) arena = {0};
    struct fact *facts = NULL;
    size_t count = 0;

    if (own.name)
        *ARENA_PUSH(&arena, facts, count) = own;
    for (size_t r = 0; r < kept->count; r++) {
        struct kept_record *record = &kept->records[r];
        const size_t before = record->id_count;

        drop_ended(record, batch, ended);
        for (size_t t = 0; plan->reused_ids && t < batch->config->target_count; t++)
            if (plan->reused_ids[t].count)
                drop_reused(record, link_of(&batch->config->targets[t], &arena),
                            plan->reused_ids[t]);
        if (record->id_count < before)
            *ARENA_PUSH(&arena, facts, count) = seal(session, record, &arena);
    }
    return !count
           || session_write(session, (struct ledger_change){.facts = facts, .fact_count = count},
                            err);
}
