#include "adapters/postgrest/token.h"

#include "adapters/http/jwt.h"
#include "base/text.h"

#include <string.h>

bool postgrest_is_secret_key(const char *token)
{
    return token && text_starts(token, "sb_secret_");
}

bool postgrest_authorize(struct http *http, const char *token, struct error *err)
{
    if (text_starts(token, "sb_publishable_") || jwt_role(token) == TOKEN_OF_USER) {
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
           && (postgrest_is_secret_key(token)
               || http_add_credential(http, "Authorization", "Bearer ", token, err));
}
