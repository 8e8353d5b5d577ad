/* The role that a JSON Web Token claims, as PostgREST and Supabase read it. Nothing is verified. */
#pragma once

enum token_role {
    TOKEN_WITHOUT_ROLE, /* or no JWT at all */
    TOKEN_OF_USER,      /* `anon` or `authenticated`, to which row security applies */
    TOKEN_OF_SERVICE,   /* `service_role`, which bypasses it */
    TOKEN_OF_OTHER_ROLE,
};

enum token_role jwt_role(const char *token);
