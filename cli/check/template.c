/* The checks of a template. Every instance is opened and inspected, but rows are read in a few, and
 * each distinct schema is surveyed once. Like findings become one, with a count. */
#include "cli/check/check.h"

#include "base/bits.h"
#include "base/text.h"
#include "core/ports/store_calls.h"

#include <ctype.h>
#include <string.h>

enum { MOST_NAMED = 10, MOST_SURVEYS = 10, MOST_SILENT = 20 };

struct like_findings {
    struct check_finding first;
    const char *names[MOST_NAMED];
    size_t count;
    const struct store_config *last;
    bool sampled; /* only the few instances were asked */
};

struct template_check {
    struct checks *checks;
    struct sampler sampler;
    struct set keys;
    struct like_findings *groups; /* by key */
    size_t group_count;
    struct set shapes;
    struct bits *groups_of_shape;
    size_t shape_count;
    size_t sampled;
    size_t silent; /* instances in a row that did not answer */
};

static void add_without(struct buffer *out, const char *text, const char *part, const char *instead)
{
    for (const char *at = NULL; (at = strstr(text, part)); text = at + strlen(part))
        buffer_printf(out, "%.*s%s", (int)(at - text), text, instead);
    buffer_puts(out, text);
}

/* Findings are alike if they differ only in the instance's name and in counts. */
static void write_key(struct buffer *key, const struct check_finding *finding, const char *instance)
{
    SCOPED(buffer) message = {0};
    bool quoted = false;

    add_without(&message, finding->message, instance, "");
    buffer_printf(key, "%d %s %s ", (int)finding->severity, finding->check, finding->place);
    for (const char *at = buffer_text(&message); *at; at++) {
        quoted ^= *at == '"';
        /* A count also decides on a plural's s. */
        if (quoted || !(isdigit((unsigned char)*at) || *at == 's'))
            buffer_putc(key, *at);
    }
}

static void count_instance(struct like_findings *group, const struct store_config *instance)
{
    if (group->last != instance && group->count++ < MOST_NAMED)
        group->names[group->count - 1] = instance->instance;
    group->last = instance;
}

/* Empties `found`. Adds the numbers of its groups to `groups`, unless that is NULL. */
static void merge(struct template_check *check, struct checks *found,
                  const struct store_config *instance, bool sampled, struct bits *groups)
{
    struct arena *arena = check->checks->arena;

    for (size_t i = 0; i < found->finding_count; i++) {
        struct check_finding finding = found->findings[i];
        SCOPED(buffer) message = {0};
        SCOPED(buffer) key = {0};

        add_without(&message, finding.message, arena_printf(found->arena, "%s: ", instance->title),
                    "");
        finding.message = buffer_text(&message);
        write_key(&key, &finding, instance->instance);
        const size_t number = set_add(&check->keys, key.bytes, key.size);
        if (number == check->group_count)
            *ARENA_PUSH(arena, check->groups, check->group_count) = (struct like_findings){
                {finding.severity, finding.check, arena_string(arena, finding.place),
                 arena_string(arena, finding.message), arena_string(arena, finding.remedy)},
                .sampled = sampled};
        count_instance(&check->groups[number], instance);
        if (groups)
            bits_add(groups, number);
    }
    found->findings = NULL;
    found->finding_count = 0;
}

static void check_shape(struct template_check *check, struct checks *found, struct store *store,
                        const struct schema *schema)
{
    const struct hash shape = shape_of(schema);
    const size_t number = set_add(&check->shapes, shape.bytes, sizeof shape.bytes);
    struct sampler sampler = check->sampler;

    if (number < check->shape_count) {
        FOR_EACH_BIT (group, &check->groups_of_shape[number])
            count_instance(&check->groups[group], store->config);
        return;
    }
    sampler.store = store;
    sampler.schema = schema;
    checks_copies(found, store, schema);
    if (number < MOST_SURVEYS)
        checks_coverage(found, &sampler);
    else
        checks_coverage_by_names(found, store->config, schema);
    merge(check, found, store->config, false,
          ARENA_PUSH(check->checks->arena, check->groups_of_shape, check->shape_count));
}

/* Most instances are sound and of a known shape, and one connection shows that. */
static bool check_quickly(struct template_check *check, struct checks *found,
                          const struct store_config *instance)
{
    struct store *store = NULL;
    const struct schema *schema = NULL;
    struct error unreported; /* the full check finds it again */
    const bool sound = store_open(instance, ACCESS_WRITE, &store, &unreported)
                       && store_describe(store, &schema, &unreported);
    const struct hash shape = shape_of(sound ? schema : NULL);
    const bool known = sound && set_find(&check->shapes, shape.bytes, sizeof shape.bytes, NULL);

    if (known) {
        for (size_t i = 0; i < instance->target_count; i++)
            checks_target_schema(found, &instance->targets[i], schema);
        checks_store_schema(found, instance, schema);
        merge(check, found, instance, false, NULL);
        check_shape(check, found, store, schema);
    }
    store_close(store);
    return known;
}

static void check_instance(struct template_check *check, const struct store_config *instance,
                           bool sampled)
{
    SCOPED(arena) arena = {0};
    struct checks found = {.catalog = instance->catalog,
                           .undo_limits = check->checks->undo_limits,
                           .checkers = check->checks->checkers,
                           .coverage = check->checks->coverage,
                           .arena = &arena};
    struct checked_database database = {0};

    log_progress("checking %s", instance->title);
    if (!sampled && !check->silent && check_quickly(check, &found, instance))
        return;
    const bool answered = checks_inspect(&found, instance, &database);

    check->silent = database.silent ? check->silent + 1 : 0;
    if (answered)
        checks_store_schema(&found, instance, database.schema);
    merge(check, &found, instance, false, NULL);
    if (answered && sampled) {
        check->sampled++;
        checks_rows(&found, &database);
        merge(check, &found, instance, true, NULL);
    }
    if (answered)
        check_shape(check, &found, database.store, database.schema);
    store_close(database.store);
}

static void report(const struct template_check *check, const struct like_findings *group,
                   size_t count)
{
    const size_t asked = group->sampled ? check->sampled : count;
    const char *which = asked < count ? "sampled " : "";
    struct check_finding finding = group->first;
    SCOPED(buffer) text = {0};

    if (group->count == asked && asked > 1) {
        buffer_printf(&text, "%s (in all %zu %sinstances)", finding.message, asked, which);
    } else {
        buffer_printf(&text, "%s (in %zu of %zu %sinstance%s", finding.message, group->count, asked,
                      which, text_plural((long long)asked));
        for (size_t i = 0; i < MIN(group->count, MOST_NAMED); i++) {
            buffer_puts(&text, i ? ", " : ": ");
            json_write_string(&text, group->names[i]);
        }
        buffer_puts(&text, group->count > MOST_NAMED ? ", ...)" : ")");
    }
    finding.message = text.bytes;
    checks_add(check->checks, finding);
}

void checks_template(struct checks *checks, const struct store_config *config,
                     struct instances instances)
{
    struct template_check check = {.checks = checks};
    struct error unreported; /* each instance has its own turn */
    size_t done = 0;

    sampler_open(&check.sampler, config, &unreported);
    for (; done < instances.count && check.silent < MOST_SILENT; done++)
        check_instance(&check, &instances.items[done], sampler_picks(done, instances.count));
    for (size_t i = 0; i < check.group_count; i++)
        report(&check, &check.groups[i], instances.count);
    if (done < instances.count)
        checks_add(checks, (struct check_finding){
                               SEVERITY_PROBLEM, "connection", config->settings.place,
                               arena_printf(checks->arena,
                                            "%d instances in a row did not answer, so the last %zu "
                                            "were not tried",
                                            MOST_SILENT, instances.count - done),
                               "Run the check again."});
    for (size_t i = 0; i < check.shape_count; i++)
        bits_free(&check.groups_of_shape[i]);
    set_free(&check.keys);
    set_free(&check.shapes);
    sampler_close(&check.sampler);
}
