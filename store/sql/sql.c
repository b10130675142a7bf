#include "store/sql/sql.h"

#include "base/embed.h"
#include "base/text.h"

EMBED(shared_text, "store/sql/shared.sql");
EMBED(sqlite_text, "store/sql/sqlite.sql");
EMBED(postgresql_text, "store/sql/postgresql.sql");

const char *const sql_shared = shared_text, *const sql_sqlite = sqlite_text,
                  *const sql_postgresql = postgresql_text;

void sql_each_statement(const char *file, sql_visitor *visit, void *context)
{
    static const char marker[] = "-- name: ";
    autofree char *copy = xstrdup(file);
    const char *query = NULL;
    text_auto statement = {0};

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (text_starts(line, marker))
            query = line + strlen(marker);
        if (!query || text_starts(line, "--"))
            continue;
        text_join(&statement, "\n", "%s", line);
        if (text_ends(line, ";")) {
            visit(context, query, text_get(&statement));
            text_clear(&statement);
        }
    }
}
