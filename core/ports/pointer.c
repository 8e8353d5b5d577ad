#include "core/ports/pointer.h"

#include "base/text.h"

#include <string.h>

struct span follower_value(const struct target *follower, struct span stored)
{
    if (follower->pointer->folder && !*follower->pointer->suffix && stored.size > 1)
        stored.size -= stored.bytes[stored.size - 1] == follower->store->driver->separator;
    return stored;
}

void pointer_name(const struct pointer *pointer, struct span value, struct buffer *name)
{
    buffer_truncate(name, 0);
    buffer_puts(name, pointer->prefix);
    buffer_add(name, value.bytes, value.size);
    buffer_puts(name, pointer->suffix);
}

bool pointer_value_in(const struct pointer *pointer, struct span name, struct span *value)
{
    const size_t before = strlen(pointer->prefix);
    const size_t after = strlen(pointer->suffix);

    if (name.size <= before + after || memcmp(name.bytes, pointer->prefix, before) != 0
        || memcmp(name.bytes + name.size - after, pointer->suffix, after) != 0)
        return false;
    *value = (struct span){name.bytes + before, name.size - before - after};
    return true;
}

bool name_next_head(struct span name, char separator, struct span *head)
{
    const size_t from = head->bytes ? head->size + 1 : 0;

    if (from > name.size)
        return false;
    const char *end = memchr(name.bytes + from, separator, name.size - from);
    *head = (struct span){name.bytes, end ? (size_t)(end - name.bytes) : name.size};
    return true;
}

bool target_outlasts_children(const struct target *target)
{
    const struct store_config *store = target->store;

    for (size_t i = 0; target->action == ACTION_SCRUB && i < store->target_count; i++)
        if (store->targets[i].action == ACTION_LOOKUP && target_follows(&store->targets[i], target))
            return true;
    for (size_t i = 0; target->action == ACTION_SCRUB && i < target->follower_count; i++)
        if (target_erases(target->followers[i])
            && !pointer_is_set_by(target->followers[i]->pointer, target))
            return true;
    return target->action == ACTION_LOOKUP;
}

void target_add_ancestors(const struct target *target, struct bits *numbers)
{
    const struct store_config *store = target->pointer ? target->pointer->store : target->store;

    for (size_t i = 0; !target_has_keys(target) && i < store->target_count; i++) {
        const struct target *parent = &store->targets[i];

        if (bits_has(numbers, parent->number) || !target_follows(target, parent))
            continue;
        bits_add(numbers, parent->number);
        target_add_ancestors(parent, numbers);
    }
}

bool target_points_from(const struct target *target, const struct store_config *parent)
{
    return target->pointer && target->pointer->store->number == parent->number;
}

bool store_follows(const struct store_config *child, const struct store_config *parent)
{
    for (size_t i = 0; child->ancestors && i < child->target_count; i++)
        if (target_points_from(&child->targets[i], parent))
            return true;
    return false;
}

bool store_descends(const struct store_config *child, const struct store_config *ancestor)
{
    return child->ancestors && child->ancestors[ancestor->number];
}

bool store_is_linked(const struct store_config *a, const struct store_config *b)
{
    return store_descends(a, b) || store_descends(b, a);
}
