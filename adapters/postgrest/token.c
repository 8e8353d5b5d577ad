#include "adapters/postgrest/token.h"

#include "base/text.h"

#include <string.h>

static void decode_base64url(struct buffer *out, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    unsigned pending = 0;
    unsigned bits = 0;

    for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
        pending = pending << 6 | (unsigned)(digit - digits);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            buffer_putc(out, (char)(pending >> bits));
        }
    }
}

static bool has_anonymous_role(const char *token)
{
    const char *dot = strchr(token, '.');
    struct buffer payload = {0};
    struct error not_a_jwt = {0};
    cJSON *claims = NULL;

    if (!dot)
        return false;
    decode_base64url(&payload, dot + 1);
    const char *role = json_parse(buffer_text(&payload), payload.size, &claims, &not_a_jwt)
                           ? json_string(claims, "role")
                           : NULL;
    const bool anonymous = text_equal(role, "anon") || text_equal(role, "authenticated");
    cJSON_Delete(claims);
    buffer_free(&payload);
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
