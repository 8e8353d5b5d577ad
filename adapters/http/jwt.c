#include "adapters/http/jwt.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

static enum token_role role_named(const char *name)
{
    if (text_equal(name, "anon") || text_equal(name, "authenticated"))
        return TOKEN_OF_USER;
    if (text_equal(name, "service_role"))
        return TOKEN_OF_SERVICE;
    return name ? TOKEN_OF_OTHER_ROLE : TOKEN_WITHOUT_ROLE;
}

enum token_role jwt_role(const char *token)
{
    const char *dot = strchr(token, '.');
    SCOPED(buffer) payload = {0};

    if (dot)
        base64url_read(&payload, dot + 1, strcspn(dot + 1, ".="));
    cJSON *claims = json_parse_or_null(buffer_text(&payload));
    const enum token_role role = role_named(json_string(claims, "role"));
    cJSON_Delete(claims);
    return role;
}
