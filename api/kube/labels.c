#include "api/kube/labels.h"

#include "api/kube/names.h"

static const char *const operators[] = {[MATCH_IN] = "In",         [MATCH_NOT_IN] = "NotIn",
                                        [MATCH_EXISTS] = "Exists", [MATCH_ABSENT] = "DoesNotExist",
                                        [MATCH_ABOVE] = "Gt",      [MATCH_BELOW] = "Lt"};

const char *labels_get(const struct labels *labels, const char *key)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(labels->items[i].key, key) == 0)
            return labels->items[i].value;
    return NULL;
}

void labels_add(struct labels *labels, const char *key, const char *value)
{
    *APPEND(labels->items, labels->count) = (struct label){xstrdup(key), xstrdup(text_or(value, ""))};
}

void labels_read(struct labels *labels, const json_t *object)
{
    TREE_EACH_FIELD(field, object)
        labels_add(labels, field.key, json_string_value(field.value));
}

json_t *labels_to_json(const struct labels *labels)
{
    json_t *object = json_object();

    for (size_t i = 0; i < labels->count; i++)
        json_object_set_new(object, labels->items[i].key, json_string(labels->items[i].value));
    return object;
}

void labels_truncate(struct labels *labels, size_t count)
{
    for (; labels->count > count; labels->count--) {
        free(labels->items[labels->count - 1].key);
        free(labels->items[labels->count - 1].value);
    }
}

void labels_clear(struct labels *labels)
{
    labels_truncate(labels, 0);
    free(labels->items);
    *labels = (struct labels){0};
}

static struct requirement *require(struct selector *selector, const char *key, enum match match)
{
    struct requirement *requirement = APPEND(selector->items, selector->count);

    *requirement = (struct requirement){.key = xstrdup(text_or(key, "")), .match = match};
    return requirement;
}

static void add_value(struct requirement *requirement, const char *value)
{
    *APPEND(requirement->values, requirement->value_count) = xstrdup(text_or(value, ""));
}

void selector_read_labels(struct selector *selector, const json_t *object)
{
    TREE_EACH_FIELD(field, object)
        add_value(require(selector, field.key, MATCH_IN), json_string_value(field.value));
}

void selector_read_expressions(struct selector *selector, const json_t *expressions, const char *key_field)
{
    TREE_EACH(expression, (json_t *)expressions) {
        int match = text_index(tree_text(expression, "operator"), operators, ARRAY_LEN(operators));
        struct requirement *requirement =
            require(selector, tree_text(expression, key_field), max_int(match, MATCH_IN));

        TREE_EACH(value, tree_get(expression, "values"))
            add_value(requirement, json_string_value(value));
    }
}

static bool skip(const char **text, const char *token)
{
    *text += strspn(*text, " ");
    if (!text_starts(*text, token))
        return false;
    *text += strlen(token);
    return true;
}

static char *take_word(const char **text)
{
    const char *start = *text + strspn(*text, " ");

    *text = start + strcspn(start, " ,=!()<>");
    return xstrndup(start, (size_t)(*text - start));
}

static bool parse_value(struct requirement *requirement, const char **text)
{
    autofree char *value = take_word(text);

    add_value(requirement, value);
    return name_is_valid(value, NAME_LABEL_VALUE);
}

static bool parse_requirement(struct selector *selector, const char **text)
{
    static const struct {
        const char *token;
        enum match match;
        bool list;
    } forms[] = {{"==", MATCH_IN},   {"=", MATCH_IN},        {"!=", MATCH_NOT_IN},         {">", MATCH_ABOVE},
                 {"<", MATCH_BELOW}, {"in", MATCH_IN, true}, {"notin", MATCH_NOT_IN, true}};
    bool absent = skip(text, "!");
    autofree char *key = take_word(text);

    if (!name_is_valid(key, NAME_LABEL_KEY))
        return false;
    for (size_t i = 0; !absent && i < ARRAY_LEN(forms); i++) {
        if (!skip(text, forms[i].token))
            continue;
        struct requirement *requirement = require(selector, key, forms[i].match);
        if (!forms[i].list)
            return parse_value(requirement, text);
        bool ok = skip(text, "(") && parse_value(requirement, text);
        while (ok && skip(text, ","))
            ok = parse_value(requirement, text);
        return ok && skip(text, ")");
    }
    require(selector, key, absent ? MATCH_ABSENT : MATCH_EXISTS);
    return true;
}

bool selector_parse(struct selector *selector, const char *text, struct error *error)
{
    const char *rest = text + strspn(text, " ");
    bool ok = !*rest || parse_requirement(selector, &rest);

    while (ok && skip(&rest, ","))
        ok = parse_requirement(selector, &rest);
    return (ok && !*rest) ||
           error_set(error, "\"%.200s\" is not a label selector; write it as in region=eu,tier in (a,b)",
                     text);
}

void selector_clear(struct selector *selector)
{
    for (size_t i = 0; i < selector->count; i++) {
        for (size_t j = 0; j < selector->items[i].value_count; j++)
            free(selector->items[i].values[j]);
        free(selector->items[i].values);
        free(selector->items[i].key);
    }
    free(selector->items);
    *selector = (struct selector){0};
}

bool requirement_accepts(const struct requirement *requirement, const char *value)
{
    bool listed = text_index(value, (const char *const *)requirement->values, requirement->value_count) >= 0;
    int64_t have, bound;

    switch (requirement->match) {
    case MATCH_IN:
        return listed;
    case MATCH_NOT_IN:
        return !listed;
    case MATCH_EXISTS:
        return value != NULL;
    case MATCH_ABSENT:
        return value == NULL;
    default:
        if (requirement->value_count != 1 || !text_to_int(value, &have) ||
            !text_to_int(requirement->values[0], &bound))
            return false;
        return requirement->match == MATCH_ABOVE ? have > bound : have < bound;
    }
}

const struct requirement *selector_mismatch(const struct selector *selector, const struct labels *labels)
{
    for (size_t i = 0; i < selector->count; i++)
        if (!requirement_accepts(&selector->items[i], labels_get(labels, selector->items[i].key)))
            return &selector->items[i];
    return NULL;
}

char *requirement_describe(const struct requirement *requirement)
{
    static const char *const signs[] = {[MATCH_IN] = "=",    [MATCH_NOT_IN] = "!=", [MATCH_EXISTS] = "",
                                        [MATCH_ABSENT] = "", [MATCH_ABOVE] = ">",   [MATCH_BELOW] = "<"};
    text_auto values = {0};

    for (size_t i = 0; i < requirement->value_count; i++)
        text_join(&values, ",", "%s", requirement->values[i]);
    if (requirement->value_count > 1)
        return xasprintf("%s %s (%s)", requirement->key, requirement->match == MATCH_IN ? "in" : "notin",
                         values.data);
    return xasprintf("%s%s%s%s", requirement->match == MATCH_ABSENT ? "!" : "", requirement->key,
                     signs[requirement->match], text_get(&values));
}

bool labels_include(const struct labels *labels, const json_t *wanted)
{
    TREE_EACH_FIELD(label, wanted)
        if (!text_equal(labels_get(labels, label.key), json_string_value(label.value)))
            return false;
    return true;
}
