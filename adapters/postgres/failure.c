#include "adapters/postgres/failure.h"

#include "base/text.h"

#include <string.h>

struct postgres_error {
    const char *sign;
    enum error_kind kind;
    const char *cause;
    const char *hint;
};

static const char no_room[] = "the server has too many connections";
static const char no_tenant[] = "the pooler knows no such project or user";
static const char copy_pooler_url[] =
    "Supabase's pooler wants the user as ROLE.PROJECT, at the host for the project's region. Copy "
    "both from the project's dashboard.";

/* libpq gives no code for these, and its message repeats the host, which in a mistyped URL can be
 * the end of the password. */
static const struct postgres_error connect_failures[] = {
    {"enant or user not found", ERROR_PERMANENT, no_tenant, copy_pooler_url},
    {"tenant/user", ERROR_PERMANENT, no_tenant, copy_pooler_url},
    {"no tenant identifier", ERROR_PERMANENT, no_tenant, copy_pooler_url},
    {"local user with ID", ERROR_PERMANENT, "\"url\" names no user, and this process has no name",
     "Name the user in \"url\"."},
    {"authentication failed", ERROR_PERMANENT, "password authentication failed",
     "Check the user and password in \"url\" or in the password file."},
    {"no password supplied", ERROR_PERMANENT, "the server wants a password",
     "Put it in \"url\", or in ~/.pgpass with mode 0600."},
    {"pg_hba.conf", ERROR_PERMANENT, "pg_hba.conf does not admit this user from this host", NULL},
    {"FATAL:  database", ERROR_PERMANENT, "the database does not exist or is closed", NULL},
    {"no such database", ERROR_PERMANENT, "the database does not exist", NULL},
    {"FATAL:  role", ERROR_PERMANENT, "the role does not exist or may not log in", NULL},
    {"permission denied for database", ERROR_PERMANENT, "the role lacks CONNECT", NULL},
    {"definition of service", ERROR_PERMANENT, "the service is not defined", NULL},
    {"service file", ERROR_PERMANENT, "the service file is missing or broken", NULL},
    {"certificate", ERROR_PERMANENT, "a certificate is missing or was not accepted",
     "Check sslmode and sslrootcert in \"url\"."},
    {"does not support SSL", ERROR_PERMANENT, "the server does not offer SSL", NULL},
    {"hot standby mode", ERROR_PERMANENT, "the server is a standby", NULL},
    {"invalid ", ERROR_PERMANENT, "\"url\" has an invalid port or option",
     "Percent-encode any @, / or : in the password."},
    {"could not translate host name", ERROR_TRANSIENT, "the host name is unknown",
     "Check the host, and percent-encode any @ in the password."},
    {"Connection refused", ERROR_TRANSIENT, "connection refused", NULL},
    {"No such file", ERROR_TRANSIENT, "no server has that socket", NULL},
    {"timeout expired", ERROR_TRANSIENT, "timed out", NULL},
    {"the database system is", ERROR_TRANSIENT, "the server is starting or stopping", NULL},
    {"too many", ERROR_TRANSIENT, no_room, NULL},
    {"remaining connection slots", ERROR_TRANSIENT, no_room, NULL},
    {"", ERROR_TRANSIENT, "the server is unreachable or closed the connection", NULL},
};

/* By the start of the SQLSTATE. */
static const struct postgres_error statement_failures[] = {
    {"40P01", ERROR_TRANSIENT, "deadlock detected", NULL},
    {"40", ERROR_TRANSIENT, "another transaction changed the same rows", NULL},
    {"55P03", ERROR_TRANSIENT, "another transaction holds a lock", NULL},
    {"57014", ERROR_TOO_LARGE, "the statement timed out",
     "Raise \"timeout\", or add the indexes that \"check\" prints."},
    {"57", ERROR_TRANSIENT, "the server ended the connection", NULL},
    {"08", ERROR_TRANSIENT, "the connection failed", NULL},
    {"53100", ERROR_BUSY, "the server's disk is full", NULL},
    {"53", ERROR_TRANSIENT, "the server is short of resources", NULL},
    {"54", ERROR_TOO_LARGE, "the statement exceeds a limit of the server", NULL},
    {"25006", ERROR_PERMANENT, "the transaction is read-only",
     "Point \"url\" at the primary, and turn default_transaction_read_only off."},
    {"23502", ERROR_PERMANENT, "a NOT NULL constraint refused it", NULL},
    {"23503", ERROR_PERMANENT, "a foreign key refused it", NULL},
    {"23505", ERROR_PERMANENT, "a unique constraint refused it", NULL},
    {"23", ERROR_PERMANENT, "a constraint refused it", NULL},
    {"22", ERROR_PERMANENT, "a value does not suit its type", NULL},
    {"42501", ERROR_PERMANENT, "permission denied",
     "A trigger or function lacks a privilege. The server's log names the object."},
    {"42", ERROR_PERMANENT, "a statement in a trigger or function failed", NULL},
    {"P0", ERROR_PERMANENT, "a trigger or function raised an exception", NULL},
    {"", ERROR_PERMANENT, "the server refused the statement", NULL},
};

static bool add_hint(const char *hint, struct error *err)
{
    return hint && error_hint(err, "%s", hint);
}

static const struct postgres_error *connect_failure(const PGconn *server)
{
    const struct postgres_error *failure = connect_failures;

    while (!strstr(PQerrorMessage(server), failure->sign))
        failure++;
    return failure;
}

bool postgres_is_full(const PGconn *server)
{
    return connect_failure(server)->cause == no_room;
}

bool postgres_connect_error(const PGconn *server, struct error *err)
{
    const struct postgres_error *failure = connect_failure(server);

    error_format(err, failure->kind, "could not connect: %s", failure->cause);
    return add_hint(failure->hint, err);
}

static bool faults_a_statement(const char *state)
{
    return text_starts(state, "42") || text_starts(state, "0A") || text_starts(state, "3F")
           || text_equal(state, "55000");
}

/* Keys are bound, so a complaint about the statement's own text holds none. One from inside a
 * function could. */
static bool about_the_text(const PGresult *result, const char *state)
{
    return !PQresultErrorField(result, PG_DIAG_CONTEXT) && faults_a_statement(state);
}

/* A trigger may raise any SQLSTATE and names that it likes. */
static bool was_raised(const PGresult *result)
{
    return text_equal(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION), "exec_stmt_raise");
}

bool postgres_awaited_lock(const PGresult *result)
{
    return text_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), "55P03");
}

bool postgres_met_change(const PGresult *result)
{
    return text_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), "40001");
}

bool postgres_was_cancelled(const PGresult *result)
{
    return text_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), "57014") && !was_raised(result);
}

bool postgres_blames_rows(const PGresult *result)
{
    /* The connection, privileges, and the server's own state. */
    static const char *const others[] = {"08", "25",  "28", "3D", "42501", "53",
                                         "55", "57P", "58", "F0", "HV",    "XX"};
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    /* A table is locked as its name is read, at a position in the text. */
    if (postgres_awaited_lock(result))
        return !PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION)
               && !PQresultErrorField(result, PG_DIAG_INTERNAL_POSITION);
    /* A function may build its statement from the row, but a privilege is the role's. */
    if (state && faults_a_statement(state) && !text_equal(state, "42501"))
        return !about_the_text(result, state);
    for (size_t i = 0; state && i < LENGTH(others); i++)
        if (text_starts(state, others[i]))
            return was_raised(result);
    return state != NULL;
}

/* Its words hold only a table's name, also when a cascade or a trigger meets it. */
static bool replica_identity_error(const PGresult *result, const char *message, struct error *err)
{
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);

    error_format(
        err, ERROR_PERMANENT, "%s%s", message,
        detail ? ": a publication's row filter or column list does not fit its replica identity"
               : "");
    return error_hint(err, "%s",
                      detail
                          ? "Filter only on columns of the replica identity, and publish them all."
                          : "Give that table a primary key, or REPLICA IDENTITY FULL.");
}

bool postgres_statement_error(const PGresult *result, struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *constraint =
        was_raised(result) ? NULL : PQresultErrorField(result, PG_DIAG_CONSTRAINT_NAME);
    const struct postgres_error *failure = statement_failures;

    if (!state || !message)
        return error_set(err, ERROR_TRANSIENT, "the connection was lost");
    if (text_equal(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION), "CheckCmdReplicaIdentity"))
        return replica_identity_error(result, message, err);
    const bool denied = text_equal(state, "42501") && !was_raised(result);
    if (about_the_text(result, state)) {
        error_format(err, ERROR_PERMANENT, "%s", message);
        err->denied = denied;
        /* PostgreSQL 13 calls it a syntax error. */
        if (text_equal(state, "428C9") || strstr(message, "can only be updated to DEFAULT"))
            return error_hint(err, "The database computes that column. Take it out of \"set\", and "
                                   "set the columns that it is made from.");
        return strstr(message, "row-level security")
               && error_hint(err, "Row security could hide rows. Connect as the table's owner or "
                                  "as a role with BYPASSRLS.");
    }
    while (
        !text_starts(was_raised(result) && !text_starts(state, "40") ? "P0" : state, failure->sign))
        failure++;
    error_format(err, failure->kind, "%s (%s%sSQLSTATE %s)", failure->cause,
                 constraint ? constraint : "", constraint ? ", " : "", state);
    err->denied = denied;
    return add_hint(failure->hint, err);
}
