#include "cli/code/ignore.h"

#include "base/file.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ignore_rule {
    char *pattern;
    size_t base; /* This is the length of the path of the rule's folder. */
    bool takes_in, only_folders, anchored;
};

static void add_rule(struct ignore_rules *rules, char *line, size_t base)
{
    size_t length = strlen(line);

    while (length && line[length - 1] == ' ' && !(length > 1 && line[length - 2] == '\\'))
        length--;
    line[length] = '\0';
    if (!length || *line == '#')
        return;
    struct ignore_rule rule = {
        .base = base, .takes_in = *line == '!', .only_folders = line[length - 1] == '/'};
    line[length - rule.only_folders] = '\0';
    line += rule.takes_in;
    line += text_starts(line, "./");
    rule.anchored = strchr(line, '/') != NULL;
    rule.pattern = xstrdup(line + (*line == '/'));
    *APPEND(rules->items, rules->count) = rule;
}

void ignore_add(struct ignore_rules *rules, const char *folder, const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    autofree char *copy = xstrdup(text_starts(text, byte_order_mark) ? text + strlen(byte_order_mark) : text);

    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
        add_rule(rules, line, strlen(folder));
}

/* A file that is passed over would let through what its owner meant to keep back. */
bool ignore_read(struct ignore_rules *rules, const char *folder, const char *name, struct error *error)
{
    autofree char *path = xasprintf("%s%s", folder, name);
    text_auto text = {0};

    if (access(path, F_OK) != 0)
        return true;
    if (!file_read(path, &text, error))
        return false;
    if (strlen(text_get(&text)) != text.length)
        return error_set(error, "%s is not text, or is in UTF-16; save it as UTF-8", path);
    ignore_add(rules, folder, text_get(&text));
    return true;
}

/* fnmatch has all but **, so it is given one part of the path at a time. */
static bool matches(const char *pattern, const char *path)
{
    size_t pattern_length = strcspn(pattern, "/"), path_length = strcspn(path, "/");
    autofree char *own_pattern = xstrndup(pattern, pattern_length);
    autofree char *own_path = xstrndup(path, path_length);
    const char *next_pattern = pattern[pattern_length] ? pattern + pattern_length + 1 : NULL,
               *next_path = path[path_length] ? path + path_length + 1 : NULL;

    if (text_equal(own_pattern, "**"))
        return !next_pattern || matches(next_pattern, path) || (next_path && matches(pattern, next_path));
    return fnmatch(own_pattern, own_path, 0) == 0 &&
           (next_pattern && next_path ? matches(next_pattern, next_path) : !next_pattern && !next_path);
}

static enum ignore_verdict verdict_of(const struct ignore_rule *rule)
{
    const char *slash = strrchr(rule->pattern, '/'), *last = slash ? slash + 1 : rule->pattern;
    bool is_only_stars = !last[strspn(last, "*")];

    if (!rule->takes_in)
        return IGNORE_LEFT_OUT;
    return is_only_stars ? IGNORE_TAKEN_IN : IGNORE_NAMED;
}

enum ignore_verdict ignore_judge(const struct ignore_rules *rules, const char *path, bool is_folder)
{
    for (size_t i = rules->count; i-- > 0;) {
        const struct ignore_rule *rule = &rules->items[i];

        if ((is_folder || !rule->only_folders) &&
            matches(rule->pattern, rule->anchored ? path + rule->base : strrchr(path, '/') + 1))
            return verdict_of(rule);
    }
    return IGNORE_UNMATCHED;
}

bool ignore_has_exceptions(const struct ignore_rules *rules)
{
    ARRAY_EACH(rule, rules->items, rules->count)
        if (rule->takes_in)
            return true;
    return false;
}

void ignore_truncate(struct ignore_rules *rules, size_t count)
{
    while (rules->count > count)
        free(rules->items[--rules->count].pattern);
    if (count)
        return;
    free(rules->items);
    rules->items = NULL;
}
