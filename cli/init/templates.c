#include "cli/init/templates.h"

#include "base/text.h"
#include "cli/init/wildcard.h"
#include "core/discover/sampler.h"

#include <string.h>

enum { FEWEST_INSTANCES = 3 };

/* A file or a schema that could be an instance. */
struct member {
    const char *name;
    size_t shape;  /* the same for those that are alike */
    size_t tables; /* likewise, for the names of their tables */
    bool taken;
};

struct members {
    struct template_search *search;
    const struct address *database; /* of schemas; NULL for files */
    struct member *items;
    size_t count;
    struct set names;
    struct set shapes;
    struct set table_lists; /* each name is between two line ends */
    struct address *templates;
    size_t template_count;
};

static void members_free(struct members *members)
{
    set_free(&members->names);
    set_free(&members->shapes);
    set_free(&members->table_lists);
}

static size_t depth_of(const char *name)
{
    size_t depth = 0;

    for (; *name; name++)
        depth += *name == '/';
    return depth;
}

static void add_member(struct members *members, struct member member, const struct table *tables,
                       size_t count)
{
    SCOPED(buffer) shape = {0};
    SCOPED(buffer) names = {0};

    if (set_add(&members->names, member.name, strlen(member.name)) < members->count)
        return;
    buffer_printf(&shape, "%zu\n", depth_of(member.name));
    for (size_t i = 0; i < count; i++) {
        shape_add(&shape, &tables[i]);
        if (!tables[i].derived)
            buffer_printf(&names, "\n%s\n", tables[i].name);
    }
    const struct hash hash = hash_sha256(shape.bytes, shape.size);
    member.shape = set_add(&members->shapes, hash.bytes, sizeof hash.bytes);
    member.tables = set_add(&members->table_lists, buffer_text(&names), names.size + 1);
    *ARENA_PUSH(members->search->arena, members->items, members->count) = member;
}

static const char *tables_of(const struct members *members, const struct member *member)
{
    size_t size = 0;

    return set_member(&members->table_lists, member->tables, &size);
}

/* One that is new, damaged or on another migration is still an instance, which `check` names. */
static bool is_akin(const struct members *members, const struct member *model,
                    const struct member *other)
{
    const char *own = tables_of(members, other);
    SCOPED(buffer) name = {0};
    size_t count = 0;
    size_t shared = 0;

    for (const char *at = own; *at; at += name.size, count++) {
        buffer_truncate(&name, 0);
        buffer_add(&name, at, MIN(strlen(at), strcspn(at + 1, "\n") + 2));
        shared += strstr(tables_of(members, model), name.bytes) != NULL;
    }
    return !other->taken && (!count || 2 * shared > count);
}

static struct address template_address(const struct members *members, const char *pattern)
{
    const struct address *database = members->database;
    struct address address = {.name = "tenants", .type = database ? database->type : "sqlite"};

    address.usable = database ? cJSON_Duplicate(database->usable, true) : cJSON_CreateObject();
    if (!database)
        json_add_string(address.usable, "type", address.type);
    address.printable = cJSON_Duplicate(database ? database->printable : address.usable, true);
    json_add_string(address.usable, database ? "schemas" : "paths", pattern);
    json_add_string(address.printable, database ? "schemas" : "paths", pattern);
    return address;
}

static struct member *find_member(const struct members *members, const char *name)
{
    size_t number = 0;

    return set_find(&members->names, name, strlen(name), &number) ? &members->items[number] : NULL;
}

/* The driver says what the pattern matches, as it will each night. */
static bool take_matches(struct members *members, const struct member *model,
                         const struct address *address, const char *pattern)
{
    const struct template_search *search = members->search;
    struct catalog catalog = {0};
    struct instances instances = {0};
    struct error ignored;
    size_t unlike = 0;
    bool fits = search->load(search->context, address, &catalog, &ignored)
                && instances_list(catalog.stores, &catalog.arena, &instances, &ignored)
                && instances.count >= FEWEST_INSTANCES;

    FOR_EACH_INSTANCE (instance, instances) {
        const struct member *member = find_member(members, instance->instance);

        /* A schema without tables is not described, and may be a tenant that is being made. */
        fits &= member ? is_akin(members, model, member)
                       : members->database && !text_equal(instance->instance, "public");
        unlike += !member || member->shape != model->shape;
    }
    fits &= 2 * unlike <= instances.count;
    for (size_t i = 0; fits && i < instances.count; i++) {
        struct member *member = find_member(members, instances.items[i].instance);

        if (member)
            member->taken = true;
    }
    if (fits && unlike)
        log_warning("of the %zu instances of \"%s\", %zu differ%s from the rest or cannot be read; "
                    "\"check\" names any that a run would fail on",
                    instances.count, pattern, unlike, unlike == 1 ? "s" : "");
    catalog_free(&catalog);
    return fits;
}

static bool cover(struct members *members, const struct member *model, struct values names)
{
    struct arena *arena = members->search->arena;
    const char *tried = NULL;

    for (enum wildcard_width width = 0; width < WILDCARD_WIDTHS; width++) {
        const char *pattern = wildcard_cover(names, width, arena);

        if (text_equal(pattern, tried) || text_equal(pattern, "*"))
            continue;
        tried = pattern;
        struct address address = template_address(members, pattern);
        if (take_matches(members, model, &address, pattern)) {
            const char *name = wildcard_name(pattern, arena);

            address.name = name ? name : address.name;
            *ARENA_PUSH(arena, members->templates, members->template_count) = address;
            return true;
        }
        address_free(&address);
    }
    return false;
}

/* What sets one family of names apart from another: a file's folder, a schema's first word. */
static size_t family_size(const char *name)
{
    const char *slash = strrchr(name, '/');

    return slash ? (size_t)(slash - name) + 1 : strcspn(name, "_-0123456789");
}

/* The free members that are like the model, which is the first of them. */
static struct values like_names(const struct members *members, const struct member *model,
                                bool of_family, struct arena *arena)
{
    const size_t size = family_size(model->name);
    struct values names = {0};

    for (const struct member *member = model; member < members->items + members->count; member++)
        if (!member->taken && member->shape == model->shape
            && (!of_family
                || (family_size(member->name) == size && !memcmp(member->name, model->name, size))))
            *ARENA_PUSH(arena, names.items, names.count) = value_text(member->name);
    return names;
}

static void cover_shape(struct members *members, const struct member *model)
{
    SCOPED(arena) arena = {0};
    SCOPED(set) families = {0};
    const struct values all = like_names(members, model, false, &arena);

    if (all.count < FEWEST_INSTANCES || cover(members, model, all))
        return;
    for (size_t i = 0; i < all.count; i++) {
        const struct member *first = find_member(members, all.items[i].bytes);
        const size_t before = families.count;

        if (set_add(&families, first->name, family_size(first->name)) < before)
            continue;
        const struct values family = like_names(members, first, true, &arena);
        if (family.count >= FEWEST_INSTANCES && family.count < all.count)
            cover(members, first, family);
    }
    const struct values left = like_names(members, model, false, &arena);
    if (left.count >= FEWEST_INSTANCES)
        log_warning("%zu %s are like \"%s\", but no pattern matches just those, so the draft lists "
                    "each and will miss a new one",
                    left.count, members->database ? "schemas" : "files", left.items[0].bytes);
}

/* The commonest shape goes first, so that it takes in the strays and not the reverse. */
static void cover_all(struct members *members)
{
    size_t *sizes = ARENA_NEW(members->search->arena, size_t, members->shapes.count);

    for (size_t i = 0; i < members->count; i++)
        sizes[members->items[i].shape] += *tables_of(members, &members->items[i]) != '\0';
    for (;;) {
        const struct member *model = NULL;

        for (const struct member *member = members->items; member < members->items + members->count;
             member++)
            if (!member->taken && sizes[member->shape] >= FEWEST_INSTANCES
                && (!model || sizes[member->shape] > sizes[model->shape]))
                model = member;
        if (!model)
            return;
        sizes[model->shape] = 0;
        cover_shape(members, model);
    }
}

static bool is_name_taken(const struct template_search *search, const char *name)
{
    for (size_t i = 0; i < search->count; i++)
        if (text_equal(search->stores[i].name, name))
            return true;
    return false;
}

static void add_templates(struct members *members)
{
    struct template_search *search = members->search;

    for (size_t i = 0; i < members->template_count; i++) {
        struct address template = members->templates[i];

        for (size_t number = 2; is_name_taken(search, template.name); number++)
            template.name =
                arena_printf(search->arena, "%s_%zu", members->templates[i].name, number);
        *ARENA_PUSH(search->arena, search->stores, search->count) = template;
    }
}

static bool is_free_file(const struct template_search *search, const struct address *store)
{
    return text_equal(store->type, "sqlite") && !store->named
           && !cJSON_Compare(store->usable, search->truth->usable, true);
}

static void add_file(struct members *files, size_t store)
{
    struct template_search *search = files->search;
    const char *path = json_string(search->stores[store].usable, "path");
    struct catalog catalog = {0};
    struct sampler file = {0};
    struct error ignored;

    log_progress("reading %s", path);
    const bool read = search->load(search->context, &search->stores[store], &catalog, &ignored)
                      && sampler_open(&file, catalog.stores, &ignored);
    add_member(files, (struct member){arena_string(search->arena, path), .taken = false},
               read ? file.schema->tables : NULL, read ? file.schema->table_count : 0);
    sampler_close(&file);
    catalog_free(&catalog);
}

/* The shell's wildcard also finds a database's journals. */
static bool is_covered(const struct members *files, const char *path, struct arena *arena)
{
    static const char *const endings[] = {"-wal", "-shm", "-journal", NULL};
    const char *ending = strrchr(path, '-');
    const struct member *member =
        find_member(files, ending && text_index(endings, ending) >= 0
                               ? arena_copy(arena, path, (size_t)(ending - path))
                               : path);

    return member && member->taken;
}

static void find_files(struct template_search *search)
{
    SCOPED(members) files = {.search = search};
    struct address *kept = NULL;
    size_t kept_count = 0;
    size_t count = 0;

    for (size_t i = 0; i < search->count; i++)
        count += is_free_file(search, &search->stores[i]);
    for (size_t i = 0; count >= FEWEST_INSTANCES && i < search->count; i++)
        if (is_free_file(search, &search->stores[i]))
            add_file(&files, i);
    log_progress_end();
    cover_all(&files);
    for (struct address *store = search->stores; store < search->stores + search->count; store++) {
        if (is_free_file(search, store)
            && is_covered(&files, json_string(store->usable, "path"), search->arena))
            address_free(store);
        else
            *ARENA_PUSH(search->arena, kept, kept_count) = *store;
    }
    search->stores = kept;
    search->count = kept_count;
    add_templates(&files);
}

/* Tables come in the order of their schemas. One on the search path, or the truth's, is no tenant.
 */
static void add_schemas(struct members *schemas, const struct schema *schema)
{
    const struct table *const end = schema->tables + schema->table_count;

    for (const struct table *first = schema->tables, *next = first; first < end; first = next) {
        struct member member = {arena_string(schemas->search->arena, first->schema),
                                .taken = text_equal(first->schema, schemas->search->truth_schema)};

        for (; next < end && text_equal(next->schema, first->schema); next++)
            member.taken |= next->visible;
        /* A slash would count as a folder's. */
        member.taken |= strchr(member.name, '/') != NULL;
        add_member(schemas, member, first, (size_t)(next - first));
    }
}

static bool find_schemas(struct template_search *search, size_t store, struct error *err)
{
    SCOPED(members) schemas = {.search = search, .database = &search->stores[store]};
    struct catalog catalog = {0};
    struct sampler database = {0};
    const bool read = search->load(search->context, schemas.database, &catalog, err)
                      && sampler_open(&database, catalog.stores, err);

    if (read)
        add_schemas(&schemas, database.schema);
    sampler_close(&database);
    catalog_free(&catalog);
    cover_all(&schemas);
    add_templates(&schemas);
    return read;
}

bool templates_find(struct template_search *search, struct error *err)
{
    find_files(search);
    for (size_t i = 0, count = search->count; i < count; i++)
        if (text_equal(search->stores[i].type, "postgres") && !find_schemas(search, i, err))
            return false;
    return true;
}
