/* The SQL that users write in a catalog. The engines disagree about where a comment, a string or a
 * quoted name ends, so whatever two of them could read differently is refused. */
#include "core/catalog/parts.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (signed char)byte < 0;
}

/* Moves `*at` from an opening quote to the closing one. A doubled quote reads as two texts side by
 * side, which comes to the same. */
static const char *skip_quoted(const char **at, bool in_brackets)
{
    const char quote = **at;

    for (++*at; **at != quote; ++*at) {
        if (!**at)
            return "a quote is not closed";
        if (**at == '\\' && (*at)[1] == quote)
            return "a backslash before a quote means different things to different engines";
        /* To SQLite the brackets quote a name, which would end here. */
        if (**at == ']' && in_brackets)
            return "a quoted ] inside square brackets means different things to different engines";
    }
    return NULL;
}

static const char *symbol_flaw(const char *text, const char *at)
{
    const bool cast = *at == ':' && at > text && at[-1] == ':';
    /* To SQLite, a parameter's name may also start with two colons. */
    const bool name_follows = (is_word_byte(at[1]) && !cast) || strncmp(at + 1, "::", 2) == 0;

    if (*at == ';')
        return "a condition cannot hold a semicolon";
    if (strncmp(at, "--", 2) == 0 || strncmp(at, "/*", 2) == 0)
        return "a condition cannot hold a comment; use \"note\"";
    if (*at == '`')
        return "quote names with double quotes, not backticks";
    if (*at == '$' || *at == '?' || (strchr(":@#", *at) && name_follows))
        return "a condition cannot hold a parameter or a dollar quote";
    return NULL;
}

const char *sql_text_condition_flaw(const char *text)
{
    long parentheses = 0;
    long brackets = 0;

    for (const char *at = text; *at; at++) {
        const char *flaw =
            *at == '\'' || *at == '"' ? skip_quoted(&at, brackets > 0) : symbol_flaw(text, at);

        if (flaw)
            return flaw;
        if ((*at == '(' || *at == ')') && brackets > 0)
            return "parentheses inside square brackets mean different things to different engines";
        parentheses += (*at == '(') - (*at == ')');
        brackets += (*at == '[') - (*at == ']');
        if (parentheses < 0 || brackets < 0)
            return "it closes a parenthesis or bracket that it did not open";
    }
    return parentheses || brackets ? "a parenthesis or bracket is not closed" : NULL;
}

static const char *skip_space_and_comments(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f");
        if (strncmp(at, "--", 2) == 0)
            at += strcspn(at, "\n");
        else if (strncmp(at, "/*", 2) == 0)
            at = strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, '\0');
        else
            return at;
    }
}

static bool has_second_statement(const char *at)
{
    /* Past a dollar quote or a backslash, only the engine can tell. */
    while (*(at = skip_space_and_comments(at)) && *at != '$' && *at != '\\') {
        if (*at == ';')
            return *skip_space_and_comments(at + 1) != '\0';
        if ((*at == '\'' || *at == '"') && skip_quoted(&at, false))
            return false;
        at++;
    }
    return false;
}

const char *sql_text_statement_flaw(const char *text)
{
    static const char *const controls[] = {"abort",   "begin",    "commit",    "end",   "prepare",
                                           "release", "rollback", "savepoint", "start", "vacuum"};

    text = skip_space_and_comments(text);
    if (!*text || *text == ';')
        return "must not be empty";
    for (size_t i = 0; i < LENGTH(controls); i++) {
        const size_t size = strlen(controls[i]);

        if (strncasecmp(text, controls[i], size) == 0 && !is_word_byte(text[size]))
            return "this statement cannot run inside the transaction that erases";
    }
    return has_second_statement(text) ? "give each statement as a string of its own" : NULL;
}

bool where_check(const struct settings *settings, struct error *err)
{
    const char *where = settings_text(settings, "where");
    const char *flaw = where ? sql_text_condition_flaw(where) : NULL;

    if (!flaw)
        return true;
    settings_format_error(settings, "where", err, "%s", flaw);
    return error_hint(err, "Write one SQL condition, such as \"anonymous = 0\".");
}
