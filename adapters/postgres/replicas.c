/* How far the replicas are behind. The server's own figure changes only when a replica reports, and
 * says nothing of one that has just stopped. So a place in the log is marked too, and timed. */
#include "adapters/postgres/private.h"

#include "base/clock.h"
#include "base/text.h"
#include "embedded_sql.h"

enum replicas_column { LOG_END, LEAST_REPLAYED, REPORTED_LAG, HIDDEN };

bool postgres_measure_lag(struct sql_connection *base, int64_t *lag_ms, struct error *err)
{
    struct log_mark *mark = postgres_server_mark(((struct postgres_connection *)base)->pool);
    SCOPED(arena) arena = {0};
    struct sql_rows rows;

    if (!base->operations->query(base, &(struct sql_statement){.text = sql_postgres_replicas},
                                 &arena, &rows, err))
        return false;
    const struct value *row = rows.cells;
    const int64_t now = clock_elapsed_ms();
    if (row[LEAST_REPLAYED].type == VALUE_NULL
        || value_as_integer(row[LEAST_REPLAYED]) >= mark->place)
        *mark = (struct log_mark){value_as_integer(row[LOG_END]), now};
    *lag_ms = text_equal(value_as_text(row[HIDDEN]), "t")
                  ? -1
                  : MAX(value_as_integer(row[REPORTED_LAG]), now - mark->at);
    return true;
}
