/* Accepted JSON is UTF-8 and keeps each number's own digits; an error gives its line. */
#include "base/json.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static void require_sound(const cJSON *item)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item))
            REQUIRE(strtod(item->valuestring, NULL) == item->valuedouble);
        if (cJSON_IsString(item))
            REQUIRE(text_valid(item->valuestring, strlen(item->valuestring)));
        if (cJSON_IsObject(item) && json_repeated_name(item))
            REQUIRE(json_member(item, json_repeated_name(item)));
        require_sound(item->child);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct error err = {0};
    cJSON *root = NULL;

    if (json_parse(text, size, &root, &err))
        require_sound(root);
    else
        REQUIRE(!root && text_starts(err.message, "line "));
    cJSON_Delete(root);
    free(text);
    return 0;
}
