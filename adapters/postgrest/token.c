#include "adapters/postgrest/token.h"

#include "base/hash.h"
#include "base/text.h"

#include <string.h>

static bool has_anonymous_role(const char *token)
{
    const char *dot = strchr(token, '.');
    SCOPED(buffer) payload = {0};

    if (dot)
        base64url_read(&payload, dot + 1, strcspn(dot + 1, ".="));
    cJSON *claims = json_parse_or_null(buffer_text(&payload));
    const char *role = json_string(claims, "role");
    const bool anonymous = text_equal(role, "anon") || text_equal(role, "authenticated");
    cJSON_Delete(claims);
    return anonymous;
}

bool postgrest_authorize(struct http *http, const char *token, struct error *err)
{
    if (text_starts(token, "sb_publishable_") || has_anonymous_role(token)) {
        error_set(err, ERROR_BLOCKED,
                  "the token is an anonymous or user key, from which row security can hide the "
                  "living");
        return error_hint(err, "Use a secret key (sb_secret_...) or the service_role key.");
    }
    if (strpbrk(token, " \t\"'")) {
        error_set(err, ERROR_USAGE, "the token holds a space or a quotation mark");
        return error_hint(err, "Give the key alone, without \"Bearer\" or quotes.");
    }
    /* Supabase's gateway reads `apikey`; PostgREST reads `Authorization`, which takes only JWTs. */
    return http_add_credential(http, "apikey", "", token, err)
           && (text_starts(token, "sb_secret_")
               || http_add_credential(http, "Authorization", "Bearer ", token, err));
}
