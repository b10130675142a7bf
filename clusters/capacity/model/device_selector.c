/* A selector is evaluated as it is parsed. A value is a tree, or NULL if it cannot be told. Each function
 * takes the references that it is given. */
#include "clusters/capacity/model/device_selector.h"

#include "api/kube/quantity.h"

#include <ctype.h>

enum { MOST_DEPTH = 32 };

struct parser {
    const char *at;
    const char *driver;
    const json_t *device;
    int depth;
    bool lost;
};

static json_t *disjunction(struct parser *parser);

static bool take(struct parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t\r\n");
    if (parser->lost || !text_starts(parser->at, token))
        return false;
    parser->at += strlen(token);
    return true;
}

static char *take_name(struct parser *parser)
{
    const char *start = parser->at += strspn(parser->at, " \t\r\n");

    while (isalnum((unsigned char)*parser->at) || *parser->at == '_')
        parser->at++;
    parser->lost |= parser->at == start;
    return xstrndup(start, (size_t)(parser->at - start));
}

static json_t *take_list(struct parser *parser, const char *closer)
{
    json_t *items = json_array();
    bool known = true;

    while (!parser->lost && !take(parser, closer)) {
        known &= !json_array_append_new(items, disjunction(parser));
        take(parser, ",");
    }
    if (!known)
        json_decref(items);
    return known ? items : NULL;
}

static json_t *quantity(const char *text)
{
    int64_t value;

    return text && quantity_parse(text, &value) ? json_pack("{s:I}", "quantity", (json_int_t)value) : NULL;
}

/* A name with no domain is in the driver's domain. */
static json_t *property(const struct parser *parser, const char *table, const char *domain, const char *name)
{
    const json_t *all = tree_get(parser->device, table),
                 *value = json_object_get(all, FORMAT("%s/%s", domain, name));

    if (!value && text_equal(domain, parser->driver))
        value = json_object_get(all, name);
    if (text_equal(table, "capacity"))
        return quantity(tree_text(value, "value"));
    return json_incref(tree_get(value, tree_get(value, "string") ? "string"
                                       : tree_get(value, "int")  ? "int"
                                                                 : "bool"));
}

/* On the way to a property, the value is {path: [...]}. */
static json_t *member(const struct parser *parser, json_t *given, const char *name)
{
    json_auto_t *value = given;
    json_t *path = tree_get(value, "path");

    if (!path || !name)
        return NULL;
    if (!json_array_size(path) && text_equal(name, "driver"))
        return json_string(parser->driver);
    if (json_array_size(path) == 2)
        return property(parser, json_string_value(json_array_get(path, 0)),
                        json_string_value(json_array_get(path, 1)), name);
    json_array_append_new(path, tree_string(name));
    return json_incref(value);
}

static json_t *call(json_t *given, const char *name, json_t *given_arguments)
{
    json_auto_t *value = given;
    json_auto_t *arguments = given_arguments;
    const json_t *argument = json_array_get(arguments, 0);
    const char *text = json_string_value(value), *part = json_string_value(argument);

    if (tree_get(value, "quantity") && tree_get(argument, "quantity")) {
        int order = compare64(tree_int(value, "quantity", 0), tree_int(argument, "quantity", 0));

        return text_equal(name, "compareTo")       ? json_integer(order)
               : text_equal(name, "isGreaterThan") ? json_boolean(order > 0)
               : text_equal(name, "isLessThan")    ? json_boolean(order < 0)
                                                   : NULL;
    }
    if (text && text_equal(name, "lowerAscii")) {
        autofree char *lower = text_lower(text);
        return tree_string(lower);
    }
    if (!text || !part)
        return NULL;
    return text_equal(name, "startsWith") ? json_boolean(text_starts(text, part))
           : text_equal(name, "endsWith") ? json_boolean(text_ends(text, part))
           : text_equal(name, "contains") ? json_boolean(strstr(text, part))
                                          : NULL;
}

static json_t *take_string(struct parser *parser, char quote)
{
    size_t length = strcspn(parser->at, (char[]){quote, '\\', '\0'});
    const char *start = parser->at;

    parser->lost |= start[length] != quote;
    parser->at += length + !parser->lost;
    return json_stringn(start, length);
}

static json_t *primary(struct parser *parser)
{
    int64_t number;

    if (take(parser, "'") || take(parser, "\""))
        return take_string(parser, parser->at[-1]);
    if (take(parser, "["))
        return take_list(parser, "]");
    if (take(parser, "(")) {
        json_t *value = disjunction(parser);

        parser->lost |= !take(parser, ")");
        return value;
    }
    autofree char *name = take_name(parser);
    if (take(parser, "(")) {
        json_auto_t *arguments = take_list(parser, ")");
        return text_equal(name, "quantity") ? quantity(json_string_value(json_array_get(arguments, 0)))
                                            : NULL;
    }
    if (text_equal(name, "true") || text_equal(name, "false"))
        return json_boolean(*name == 't');
    return text_equal(name, "device")   ? json_pack("{s:[]}", "path")
           : text_to_int(name, &number) ? json_integer(number)
                                        : NULL;
}

static json_t *operand(struct parser *parser)
{
    bool negated = take(parser, "!");
    json_t *value = primary(parser);

    for (bool indexed; (indexed = take(parser, "[")) || take(parser, ".");) {
        json_auto_t *index = indexed ? take_list(parser, "]") : NULL;
        autofree char *name =
            indexed ? xstrdup(json_string_value(json_array_get(index, 0))) : take_name(parser);

        value = !indexed && take(parser, "(") ? call(value, name, take_list(parser, ")"))
                                              : member(parser, value, name);
    }
    if (!negated)
        return value;
    json_auto_t *positive = value;
    return json_is_boolean(positive) ? json_boolean(json_is_false(positive)) : NULL;
}

static json_t *comparison(struct parser *parser)
{
    /* `holds` says whether a comparison is true where the left side is less, equal and greater. */
    static const struct {
        const char *token;
        bool holds[3];
    } relations[] = {{"==", {0, 1, 0}}, {"!=", {1, 0, 1}}, {"<=", {1, 1, 0}},
                     {">=", {0, 1, 1}}, {"<", {1, 0, 0}},  {">", {0, 0, 1}}};
    json_auto_t *left = operand(parser);

    if (take(parser, "in")) {
        json_auto_t *list = operand(parser);
        bool found = false;

        TREE_EACH(item, list)
            found |= json_equal(item, left);
        return left && !json_is_object(left) && json_is_array(list) ? json_boolean(found) : NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(relations); i++) {
        if (!take(parser, relations[i].token))
            continue;
        json_auto_t *right = operand(parser);
        if (json_is_integer(left) && json_is_integer(right))
            return json_boolean(
                relations[i].holds[1 + compare64(json_integer_value(left), json_integer_value(right))]);
        bool comparable = left && right && !tree_get(left, "path") && !tree_get(right, "path");
        return comparable && i < 2 ? json_boolean(relations[i].holds[json_equal(left, right)]) : NULL;
    }
    return json_incref(left);
}

static enum selection truth(json_t *given)
{
    json_auto_t *value = given;

    return json_is_true(value) ? SELECTS : json_is_false(value) ? SELECTS_NOT : SELECTS_PERHAPS;
}

static json_t *from_truth(int truth)
{
    return truth == SELECTS_PERHAPS ? NULL : json_boolean(truth == SELECTS);
}

static json_t *conjunction(struct parser *parser)
{
    json_t *value = comparison(parser);

    while (take(parser, "&&"))
        value = from_truth(min_int((int)truth(value), (int)truth(comparison(parser))));
    return value;
}

static json_t *disjunction(struct parser *parser)
{
    parser->lost |= ++parser->depth > MOST_DEPTH;
    json_t *value = conjunction(parser);
    while (take(parser, "||"))
        value = from_truth(max_int((int)truth(value), (int)truth(conjunction(parser))));
    parser->depth--;
    return value;
}

enum selection device_selector_test(const char *expression, const char *driver, const json_t *device)
{
    struct parser parser = {text_or(expression, ""), driver, device};
    enum selection result = truth(disjunction(&parser));

    return take(&parser, "") && !*parser.at ? result : SELECTS_PERHAPS;
}
