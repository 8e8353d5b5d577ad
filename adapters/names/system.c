#include "adapters/names/system.h"

#include "base/text.h"

cJSON *named_store_json(struct span bytes)
{
    const bool plain = text_valid(bytes.bytes, bytes.size);
    SCOPED(buffer) text = {0};

    (plain ? buffer_add : buffer_hex)(&text, bytes.bytes, bytes.size);
    cJSON *json = plain ? cJSON_CreateString(buffer_text(&text)) : cJSON_CreateObject();
    if (!plain)
        json_add_string(json, "hex", buffer_text(&text));
    return json;
}
