#include "cli/terminal/output.h"

#include "base/json/yaml.h"

#include <sys/stat.h>
#include <unistd.h>

void output_make_private(void)
{
    struct stat status;

    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
        fchmod(STDOUT_FILENO, status.st_mode & S_IRWXU);
}

void print_line(FILE *stream, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *text = text_vformat(format, args);
    va_end(args);
    autofree char *line = text_printable(text);
    fprintf(stream, "%s\n", line);
    fflush(stream);
}

bool ask_to_confirm(const char *question)
{
    char answer[TEXT_SHORT];

    fflush(stdout);
    print_line(stderr, "%s [y/N]", question);
    return fgets(answer, sizeof answer, stdin) &&
           (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    putchar('\n');
    fflush(stdout);
}

void print_objects(json_t *documents, bool json)
{
    json_auto_t *list = json_pack("{s:s,s:s,s:O}", "apiVersion", "v1", "kind", "List", "items", documents);
    text_auto text = {0};

    if (json) {
        print_json(list);
        return;
    }
    TREE_EACH(document, documents)
        yaml_write(document, &text);
    fputs(text_get(&text), stdout);
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *text = text_vformat(format, args);
    va_end(args);
    if (!table->rows)
        table->rows = json_array();
    if (!table->row)
        json_array_append_new(table->rows, table->row = json_array());
    json_array_append_new(table->row, tree_string(text));
}

void table_end_row(struct table *table)
{
    table->row = NULL;
}

static const char *next_word(const char *word)
{
    return word + strcspn(word, " ") + (strchr(word, ' ') != NULL);
}

void table_header(struct table *table, const char *names)
{
    for (const char *name = names; *name; name = next_word(name))
        table_cell(table, "%.*s", (int)strcspn(name, " "), name);
    table_end_row(table);
}

void table_fields(struct table *table, const json_t *object, const char *paths)
{
    for (const char *word = paths; *word; word = next_word(word)) {
        autofree char *path = xstrndup(word, strcspn(word, " "));
        const char *text = text_or(tree_text(object, path), "");

        if (json_is_integer(tree_get(object, path)))
            table_cell(table, "%lld", (long long)tree_int(object, path, 0));
        else
            table_cell(table, "%s", *text ? text : "-");
    }
}

void table_print(const struct table *table)
{
    enum { MOST_COLUMNS = 20, GAP = 3 };
    int widths[MOST_COLUMNS] = {0};

    TREE_EACH(row, table->rows)
        TREE_EACH(cell, row)
            widths[TREE_INDEX(cell)] = max_int(widths[TREE_INDEX(cell)], (int)json_string_length(cell));
    TREE_EACH(row, table->rows) {
        text_auto line = {0};

        TREE_EACH(cell, row)
            text_printf(&line, "%-*s", widths[TREE_INDEX(cell)] + GAP, json_string_value(cell));
        text_trim_end(line.data);
        print_line(stdout, "%s", line.data);
    }
}

void table_clear(struct table *table)
{
    json_decref(table->rows);
    *table = (struct table){0};
}

static void add_verdict(struct table *table, const char *cluster, const char *pool, const json_t *verdict)
{
    table_cell(table, "%s", cluster);
    table_cell(table, "%s", pool);
    table_cell(table, "%s",
               tree_true(verdict, "chosen")             ? "chosen"
               : tree_true(verdict, "fits")             ? "fits"
               : tree_is(verdict, "reason", "Unproven") ? "unproven"
                                                        : "no");
    table_fields(table, verdict, "message");
    table_end_row(table);
}

void print_verdicts(json_t *clusters)
{
    table_auto table = {0};

    if (json_array_size(clusters))
        table_header(&table, "CLUSTER POOL VERDICT WHY");
    TREE_EACH(cluster, clusters) {
        json_t *pools = tree_get(cluster, "pools");
        bool one_pool = json_array_size(pools) == 1;

        add_verdict(&table, text_or(tree_text(cluster, "name"), ""),
                    one_pool ? text_or(tree_text(json_array_get(pools, 0), "name"), "") : "*", cluster);
        TREE_EACH(pool, one_pool ? NULL : pools)
            add_verdict(&table, "", text_or(tree_text(pool, "name"), ""), pool);
    }
    table_print(&table);
}

bool print_bytes(void *stream, const char *bytes, size_t length)
{
    return fwrite(bytes, 1, length, stream) == length;
}
