#include "core/ports/config.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

const char *const action_names[] = {"delete", "unlink", "anonymize", "scrub",
                                    "retain", "lookup", NULL};

static bool same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;

    return text_equal(a, b)
           || (a && b && stat(a, &first) == 0 && stat(b, &second) == 0
               && first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static bool same_secret(const struct settings *a, const struct settings *b, const char *name)
{
    SCOPED(arena) arena = {0};
    struct error unread;
    const char *first = NULL;
    const char *second = NULL;

    return settings_secret(a, name, &arena, &first, &unread)
           && settings_secret(b, name, &arena, &second, &unread) && text_equal(first, second);
}

static bool same_setting(const struct setting *setting, const struct settings *a,
                         const struct settings *b)
{
    if (setting->type == SETTING_PATH)
        return same_file(settings_text(a, setting->name), settings_text(b, setting->name));
    if (setting->type == SETTING_SECRET)
        return text_equal(setting->name, "token") || same_secret(a, b, setting->name);
    return text_equal(settings_text(a, setting->name), settings_text(b, setting->name));
}

bool catalog_same_database(const struct driver *driver, const struct settings *a,
                           const struct settings *b)
{
    for (const struct setting *setting = driver->connection; setting && setting->name; setting++)
        if (!same_setting(setting, a, b))
            return false;
    return true;
}

bool store_is_neighbour(const struct store_config *a, const struct store_config *b)
{
    const char *template = a->driver->template_setting;

    return a != b && a->driver == b->driver
           && (!template
               || text_equal(settings_text(&a->settings, template),
                             settings_text(&b->settings, template)))
           && catalog_same_database(a->driver, &a->settings, &b->settings);
}

bool catalog_holds_truth(const struct store_config *config, const struct subject_kind *kind)
{
    return kind->driver == config->driver
           && catalog_same_database(config->driver, &kind->truth, &config->settings);
}

bool catalog_find_store(const struct catalog *catalog, const char *name,
                        const struct store_config **store, struct error *err)
{
    struct nearest nearest = {.wanted = name};

    for (size_t i = 0; i < catalog->store_count; i++) {
        *store = &catalog->stores[i];
        if (text_equal(name, (*store)->name))
            return true;
        text_consider(&nearest, catalog->stores[i].name);
    }
    *store = NULL;
    error_format(err, ERROR_USAGE, "the catalog has no store \"%s\"", name);
    return error_hint(err, "Did you mean \"%s\"?", nearest.name);
}

bool catalog_find_kind(const struct catalog *catalog, const char *name,
                       const struct subject_kind **kind, struct error *err)
{
    struct nearest nearest = {.wanted = name ? name : ""};

    for (size_t i = 0; i < catalog->kind_count; i++) {
        *kind = &catalog->kinds[i];
        if (name ? text_equal(name, (*kind)->name) : catalog->kind_count == 1)
            return true;
        text_consider(&nearest, catalog->kinds[i].name);
    }
    *kind = NULL;
    if (!name) {
        error_format(err, ERROR_USAGE, "the catalog has several kinds of subject");
        return error_hint(err, "Name one, as in --subject %s.", catalog->kinds[0].name);
    }
    error_format(err, ERROR_USAGE, "the catalog has no subject \"%s\"", name);
    return error_hint(err, "Did you mean \"%s\"?", nearest.name);
}

bool store_has_kind(const struct store_config *config, const struct subject_kind *kind)
{
    bool has = false;

    for (size_t i = 0; i < config->target_count; i++)
        has |= !config->targets[i].via_table && config->targets[i].kind == kind;
    for (size_t i = 0; !has && i < config->target_count; i++)
        has = config->targets[i].pointer && target_concerns(&config->targets[i], kind);
    return has;
}

bool target_concerns(const struct target *target, const struct subject_kind *kind)
{
    if (target->kind)
        return target->kind == kind;
    return store_has_kind(target->pointer ? target->pointer->store : target->store, kind);
}

bool kind_has_table(const struct subject_kind *kind, const char *name)
{
    const char *table = json_string(kind->truth.json, "table");

    return table && name && strcasecmp(table, name) == 0;
}

bool kind_judges(const struct subject_kind *kind, const struct key *key)
{
    struct key_text text;

    if (!kind->match)
        return true;
    key_to_text(key, &text);
    return fnmatch(kind->match, text.text, 0) == 0;
}

bool target_has_list(const struct target *target)
{
    return target->path && target->path->list;
}

static bool is_parents_column(const struct target *child, const char *table, const char *column)
{
    return table && column && strcasecmp(child->via_table, table) == 0
           && strcasecmp(child->via_column, column) == 0;
}

const struct subject_kind *target_id_kind(const struct target *target)
{
    const struct store_config *store = target->store;
    const struct subject_kind *kind = NULL;

    if (!target->via_table)
        return NULL;
    for (const struct subject_kind *other = store->catalog->kinds;
         other < store->catalog->kinds + store->catalog->kind_count; other++)
        if (is_parents_column(target, json_string(other->truth.json, "table"),
                              json_string(other->truth.json, "column")))
            kind = other;
    for (const struct target *keyed = store->targets; keyed < store->targets + store->target_count;
         keyed++)
        if (target_has_keys(keyed) && is_parents_column(target, keyed->table, keyed->column))
            kind = keyed->kind;
    return kind;
}

bool target_id_is_key(const struct target *target, struct value id,
                      const struct subject_kind **kind, struct key *key)
{
    *kind = target_id_kind(target);
    return *kind && key_parse((*kind)->key_type, id, key, NULL) == KEY_VALID;
}

bool store_freezes(const struct store_config *config, const struct subject_kind *kind)
{
    for (size_t i = 0; i < config->target_count; i++)
        if (config->targets[i].freezes && target_concerns(&config->targets[i], kind))
            return true;
    return false;
}

bool target_computes(const struct target *target)
{
    for (size_t i = 0; i < target->assignment_count; i++)
        if (target->assignments[i].expression)
            return true;
    for (size_t i = 0; i < target->follower_count; i++)
        if (target->followers[i]->pointer->expression)
            return true;
    return false;
}

bool target_lists(const struct target *target, const struct subject_kind *kind)
{
    return kind == (target_has_keys(target) ? target->kind : target->dangling_kind);
}

struct value target_key_in(const struct target *target, struct value stored)
{
    const struct store_config *store = target->store;
    struct span key;

    if (stored.type != VALUE_TEXT && stored.type != VALUE_BLOB)
        return (struct value){0};
    const struct span name = {stored.bytes, stored.size};
    if (!pattern_resembles(target->pattern, name))
        return (struct value){0};
    for (const struct target *rival = store->targets; rival < store->targets + store->target_count;
         rival++)
        if (rival != target && rival->pattern && target_shares_table(rival, target)
            && strcasecmp(rival->column, target->column) == 0
            && pattern_yields(target->pattern, rival->pattern, name))
            return (struct value){0};
    return stored.type == VALUE_TEXT && pattern_match(target->pattern, name, &key)
               ? value_bytes(VALUE_TEXT, key.bytes, key.size)
               : value_malformed();
}

bool target_has_keys(const struct target *target)
{
    return !target->via_table && !target->pointer;
}

bool target_erases(const struct target *target)
{
    return target->action != ACTION_RETAIN;
}

const struct subject_kind *target_listed_kind(const struct target *target)
{
    return target_has_keys(target) ? target->kind : target->dangling_kind;
}

bool target_changes(const struct target *target)
{
    return target_erases(target) && target->action != ACTION_LOOKUP;
}

const char *target_parent_name(const struct target *target)
{
    return target->pointer ? target->pointer->label : target->via_table;
}

bool target_shares_table(const struct target *a, const struct target *b)
{
    return a->table && text_equal(a->table, b->table) && text_equal(a->schema, b->schema);
}

static bool kinds_meet(const struct target *a, const struct target *b)
{
    return !a->kind || !b->kind || a->kind == b->kind;
}

bool target_names_parent(const struct target *child, const struct target *parent)
{
    const struct pointer *pointer = child->pointer;

    return parent->table && parent->store == (pointer ? pointer->store : child->store)
           && text_equal(pointer ? pointer->table : child->via_table, parent->table)
           && text_equal(pointer ? pointer->schema : child->via_schema, parent->schema)
           && kinds_meet(child, parent);
}

bool pointer_reads(const struct pointer *pointer, const char *column)
{
    return pointer->column ? strcasecmp(pointer->column, column) == 0
                           : text_mentions(pointer->expression, column);
}

bool pointer_is_set_by(const struct pointer *pointer, const struct target *parent)
{
    for (size_t i = 0; i < parent->assignment_count; i++)
        if (pointer_reads(pointer, parent->assignments[i].column))
            return true;
    return false;
}

static bool owns_rows(const struct target *target)
{
    return target->action == ACTION_DELETE || target->action == ACTION_LOOKUP;
}

const char *target_account_column(const struct target *target)
{
    const struct catalog *catalog = target->store->catalog;

    for (size_t i = 0; i < catalog->kind_count; i++) {
        const cJSON *truth = catalog->kinds[i].truth.json;
        const char *schema = json_string(truth, "schema");

        if (text_equal(json_string(truth, "table"), target->table)
            && text_equal(schema ? schema : "public", target->schema ? target->schema : "public"))
            return json_string(truth, "column");
    }
    return NULL;
}

bool target_owns_pointer(const struct target *parent, const struct pointer *pointer)
{
    return owns_rows(parent) || pointer_is_set_by(pointer, parent);
}

/* Whether `other` has the better claim to say whose rows a table's are. */
static bool outranks(const struct target *other, const struct target *parent,
                     const struct pointer *pointer)
{
    if (owns_rows(other))
        return true;
    if ((other->action != ACTION_ANONYMIZE && other->action != ACTION_SCRUB)
        || text_equal(other->column, parent->column))
        return false;
    return parent->action == ACTION_UNLINK
           || (pointer
               && (pointer_is_set_by(pointer, other)
                   || text_equal(other->column, target_account_column(other))));
}

bool target_follows(const struct target *child, const struct target *parent)
{
    if (!target_names_parent(child, parent))
        return false;
    if (!target_erases(child) || owns_rows(parent)
        || (child->pointer && pointer_is_set_by(child->pointer, parent)))
        return true;
    if (!target_erases(parent) || parent == child)
        return false;
    for (size_t i = 0; i < parent->store->target_count; i++) {
        const struct target *other = &parent->store->targets[i];

        if (other != child && outranks(other, parent, child->pointer)
            && target_names_parent(child, other) && kinds_meet(parent, other))
            return false;
    }
    return true;
}

bool target_has_children(const struct target *parent)
{
    for (size_t i = 0; i < parent->store->target_count; i++)
        if (target_follows(&parent->store->targets[i], parent))
            return true;
    return parent->follower_count > 0;
}

struct target_id target_id(const struct target *target)
{
    SCOPED(buffer) text = {0};
    struct target_id id;

    buffer_printf(&text, "%s\n%s", target->store->name, target->identity);
    const struct hash digest = hash_sha256(text.bytes, text.size);
    text_to_hex(id.text, digest.bytes, sizeof id.text / 2);
    return id;
}

void target_to_json(const struct target *target, cJSON *object)
{
    json_add_string(object, "store", target->store->name);
    json_add_string(object, "target", target->name);
    json_add_string(object, "column", target->column);
    json_add_string(object, "action", action_names[target->action]);
    if (target->pointer)
        json_add_string(object, "via", target->pointer->label);
    if (target->path)
        json_add_string(object, "path", target->path->text);
    if (target->pattern)
        json_add_string(object, "pattern", settings_text(&target->settings, "pattern"));
}

struct instance_tag instance_tag(const struct store_config *config)
{
    struct instance_tag tag = {""};

    if (config->instance) {
        const struct hash digest = hash_sha256(config->instance, strlen(config->instance));

        text_to_hex(tag.text, digest.bytes, sizeof tag.text / 2);
    }
    return tag;
}
