#include "core/ports/target.h"

#include "base/text.h"

struct target_id target_id(const struct target *target)
{
    struct buffer text = {0};
    struct target_id id;

    buffer_printf(&text, "%s\n%s", target->store->name, target->identity);
    const struct hash digest = hash_sha256(text.bytes, text.size);
    text_to_hex(id.text, digest.bytes, sizeof id.text / 2);
    buffer_free(&text);
    return id;
}

void target_to_json(const struct target *target, cJSON *object)
{
    json_add_string(object, "store", target->store->name);
    json_add_string(object, "target", target->name);
    json_add_string(object, "column", target->column);
    json_add_string(object, "action", action_names[target->action]);
}
