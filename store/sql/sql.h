/* This folder has the store's named queries. Each is either in shared.sql, or in both back ends' own files.
 * The top of shared.sql says how a query is written. */
#pragma once

extern const char *const sql_shared, *const sql_sqlite, *const sql_postgresql;

/* A parameter's first character gives its type. */
enum { SQL_TEXT = ':', SQL_NUMBER = '@', SQL_BYTES = '$' };

typedef void sql_visitor(void *context, const char *query, const char *statement);
/* Visits each statement of a file in order, with the name of its query and without comments. */
void sql_each_statement(const char *file, sql_visitor *visit, void *context);
