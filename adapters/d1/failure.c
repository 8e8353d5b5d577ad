#include "adapters/d1/failure.h"

#include <string.h>

struct d1_error {
    const char *sign;
    enum error_kind kind;
    enum setback setback;
    const char *cause; /* NULL if D1's words hold only names from the schema or the statement */
    enum d1_strain strain;
};

static const char too_deep[] = "too many levels of trigger recursion or cascades; D1 allows 10";

static const struct d1_error failures[] = {
    {"SQLITE_CONSTRAINT_TRIGGER", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "a trigger or foreign key refused it"},
    {"FOREIGN KEY constraint failed", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "FOREIGN KEY constraint failed"},
    {"UNIQUE constraint failed", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "UNIQUE constraint failed"},
    {"NOT NULL constraint failed", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "NOT NULL constraint failed"},
    {"SQLITE_CONSTRAINT", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "a constraint or trigger refused it"},
    {"JSON", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "a value is not the JSON that a statement takes it for"},
    {"levels of trigger recursion", ERROR_PERMANENT, SETBACK_SUBJECT, .cause = too_deep},
    {"triggers nested too deep", ERROR_PERMANENT, SETBACK_SUBJECT, .cause = too_deep},
    {"Expression tree is too large", ERROR_PERMANENT, SETBACK_STORE,
     .cause = "an expression nests deeper than the 100 levels that D1 allows"},
    {"too many arguments on function", ERROR_PERMANENT, SETBACK_STORE,
     .cause = "a function has more arguments than D1 allows"},
    {"pattern too complex", ERROR_PERMANENT, SETBACK_SUBJECT,
     .cause = "a LIKE or GLOB pattern is longer than the 50 bytes that D1 allows"},
    {"no such ", ERROR_PERMANENT, SETBACK_STORE, .cause = NULL},
    {"foreign key mismatch", ERROR_PERMANENT, SETBACK_STORE, .cause = NULL},
    {"syntax error", ERROR_PERMANENT, SETBACK_STORE, .cause = NULL},
    {"SQLITE_TOOBIG", ERROR_TOO_LARGE, SETBACK_SUBJECT,
     .cause = "a statement or value is too big for D1"},
    {"SQLITE_NOMEM", ERROR_TOO_LARGE, SETBACK_SUBJECT, .cause = "D1 ran out of memory"},
    {"SQLITE_AUTH", ERROR_PERMANENT, SETBACK_STORE, .cause = "D1 does not allow the statement"},
    {"SQLITE_BUSY", ERROR_TRANSIENT, SETBACK_STORE, .cause = "the database is busy"},
    {"SQLITE_", ERROR_PERMANENT, SETBACK_STORE, .cause = "the database refused the statement"},
    {"CPU time limit", ERROR_TRANSIENT, SETBACK_STORE, "the call exceeded D1's CPU limit",
     STRAIN_RESET},
    {"memory limit", ERROR_TRANSIENT, SETBACK_STORE, "the call exceeded D1's memory limit",
     STRAIN_RESET},
    {"exceeded timeout", ERROR_TRANSIENT, SETBACK_STORE, "the call exceeded D1's time limit",
     STRAIN_RESET},
    {"overloaded", ERROR_TRANSIENT, SETBACK_STORE, "D1 is overloaded", STRAIN_OVERLOAD},
    {"daily row", ERROR_BUSY, SETBACK_STORE, .cause = "the account has used up its daily rows"},
    {"maximum DB size", ERROR_PERMANENT, SETBACK_STORE, .cause = "the database is full"},
    {"onnection lost", ERROR_TRANSIENT, SETBACK_STORE, .cause = "D1 had a fault of its own"},
    {"nternal error", ERROR_TRANSIENT, SETBACK_STORE, .cause = "D1 had a fault of its own"},
    {"reset", ERROR_TRANSIENT, SETBACK_STORE, .cause = "D1 had a fault of its own"},
    {"", ERROR_TRANSIENT, SETBACK_STORE, .cause = "D1 had a fault of its own"},
};

static const struct d1_error *error_saying(const char *words)
{
    const struct d1_error *error = failures;

    while (!strstr(words, error->sign))
        error++;
    return error;
}

struct d1_failure d1_explain(const char *words, bool strained, struct error *err)
{
    const struct d1_error *error = error_saying(words);
    const char *end = strstr(words, " at offset");

    if (strained && !*error->sign)
        error = error_saying("overloaded");
    end = end ? end : strstr(words, ": SQLITE_");
    if (error->cause)
        error_format(err, error->kind, "%s", error->cause);
    else
        error_format(err, error->kind, "%.*s", (int)(end ? (size_t)(end - words) : strlen(words)),
                     words);
    /* The platform's faults share a code with the engine's, and may come after the commit. */
    return (struct d1_failure){error->setback, error->strain,
                               error->kind == ERROR_PERMANENT || strstr(words, "SQLITE_"),
                               !*error->sign};
}
