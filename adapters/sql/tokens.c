#include "adapters/sql/tokens.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool continues_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (signed char)byte < 0;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f");
        if (text_starts(at, "--"))
            at += strcspn(at, "\n");
        else if (text_starts(at, "/*"))
            at = strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, '\0');
        else
            return at;
    }
}

static const char *read_quoted(const char *at, struct buffer *text)
{
    const char quote = (char)(*at == '[' ? ']' : *at);

    for (at++; *at; at++) {
        if (*at == quote && *++at != quote)
            break;
        buffer_putc(text, *at);
    }
    return at;
}

static const char *read_token(const char *at, struct sql_token *token, struct arena *arena)
{
    struct buffer text = {0};

    if (strchr("'\"`[", *at)) {
        token->kind = *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED_NAME;
        at = read_quoted(at, &text);
    } else if (continues_word(*at)) {
        token->kind = TOKEN_WORD;
        for (; continues_word(*at); at++)
            buffer_putc(&text, (char)((signed char)*at < 0 ? *at : tolower((unsigned char)*at)));
    } else {
        token->kind = TOKEN_SYMBOL;
        buffer_putc(&text, *at++);
    }
    token->text = buffer_finish(&text, arena);
    return at;
}

const struct sql_token *sql_tokens(const char *text, struct arena *arena)
{
    struct sql_token *tokens = NULL;
    size_t count = 0;

    for (size_t i = 0; i < SQL_TOKEN_MARGIN; i++)
        *ARENA_PUSH(arena, tokens, count) = (struct sql_token){TOKEN_END, ""};
    while (*(text = skip_blanks(text)))
        text = read_token(text, ARENA_PUSH(arena, tokens, count), arena);
    for (size_t i = 0; i < SQL_TOKEN_MARGIN; i++)
        *ARENA_PUSH(arena, tokens, count) = (struct sql_token){TOKEN_END, ""};
    return tokens + SQL_TOKEN_MARGIN;
}

bool sql_token_is(const struct sql_token *token, const char *text)
{
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL)
           && text_equal(token->text, text);
}

bool sql_token_among(const struct sql_token *token, const char *const *texts)
{
    while (*texts && !sql_token_is(token, *texts))
        texts++;
    return *texts != NULL;
}
