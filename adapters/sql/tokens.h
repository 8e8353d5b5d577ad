/* SQL that a schema holds, cut into tokens so that comments and strings are not taken for code. It
 * is no parser: what is read this way may only lead to advice. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

enum sql_token_kind { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED_NAME, TOKEN_STRING, TOKEN_SYMBOL };

struct sql_token {
    enum sql_token_kind kind;
    const char *text; /* without quotes; a word is in lower case */
};

/* So many tokens of TOKEN_END lie before and after the others, so that a reader can look about. */
enum { SQL_TOKEN_MARGIN = 4 };

/* Gives the first token. All live in `arena`. */
const struct sql_token *sql_tokens(const char *text, struct arena *arena);

/* Whether it is that word or symbol. */
bool sql_token_is(const struct sql_token *token, const char *text);
bool sql_token_among(const struct sql_token *token, const char *const *texts);
