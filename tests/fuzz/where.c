/* A `where` that the catalog accepts cannot make SQLite select a row of another key. */
#include "base/buffer.h"
#include "core/catalog/parts.h"
#include "tests/fuzz/fuzz.h"

#include <sqlite3.h>

static int give_up(void *unused)
{
    (void)unused;
    return 1;
}

static sqlite3 *database(void)
{
    static sqlite3 *opened;

    if (!opened) {
        REQUIRE(sqlite3_open(":memory:", &opened) == SQLITE_OK);
        REQUIRE(sqlite3_exec(opened,
                             "CREATE TABLE t (k, a); INSERT INTO t VALUES (1, 0), (2, 0), (2, 1)",
                             NULL, NULL, NULL)
                == SQLITE_OK);
        sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, 1 << 16);
        sqlite3_progress_handler(opened, 10000, give_up, NULL);
    }
    return opened;
}

static void require_narrow(const char *where)
{
    struct buffer sql = {0};
    sqlite3_stmt *statement = NULL;
    const char *rest = NULL;

    buffer_printf(&sql, "SELECT k FROM t WHERE (%s) AND k = 1", where);
    if (sqlite3_prepare_v2(database(), sql.bytes, -1, &statement, &rest) == SQLITE_OK) {
        REQUIRE(!*rest && sqlite3_bind_parameter_count(statement) == 0);
        while (sqlite3_step(statement) == SQLITE_ROW)
            REQUIRE(sqlite3_column_int(statement, 0) == 1);
    }
    sqlite3_finalize(statement);
    buffer_free(&sql);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);

    sql_text_statement_flaw(text);
    if (!sql_text_condition_flaw(text))
        require_narrow(text);
    free(text);
    return 0;
}
