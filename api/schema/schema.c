#include "api/schema/schema.h"

#include "api/kube/quantity.h"
#include "api/schema/types.h"
#include "base/clock.h"

/* No real map of labels or resources comes near this; it bounds work that is quadratic in their size. */
enum { LARGEST_MAP = 256 };

struct schema_walk {
    struct findings *findings;
    struct text path;
};

static size_t enter(struct schema_walk *walk, const char *key)
{
    size_t parent = walk->path.length;

    if (parent)
        text_add(&walk->path, ".", 1);
    text_add(&walk->path, key, strnlen(key, 320));
    return parent;
}

static void leave(struct schema_walk *walk, size_t parent)
{
    walk->path.length = parent;
    walk->path.data[parent] = '\0';
}

static json_t *mistyped(struct schema_walk *walk, const json_t *value, const char *wanted)
{
    autofree char *text = json_is_object(value)  ? xstrdup("a mapping")
                          : json_is_array(value) ? xstrdup("a list")
                                                 : tree_dump(value);

    findings_error(walk->findings, text_get(&walk->path), "must be %s, not %.80s", wanted, text);
    return NULL;
}

char *schema_suggest(const char *word, const json_t *known)
{
    enum { FEW = 12 };
    const char *nearest = "";
    size_t best = SIZE_MAX;
    text_auto all = {0};

    TREE_EACH_FIELD(field, known) {
        size_t distance = text_distance(word, field.key);

        if (distance < best) {
            best = distance;
            nearest = field.key;
        }
        if (*field.key)
            text_join(&all, ", ", "%s", field.key);
    }
    if (best > 2 + strlen(word) / 3 && json_object_size(known) <= FEW)
        return xasprintf("; use one of: %s", text_get(&all));
    return xasprintf("; did you mean \"%s\"?", nearest);
}

/* Each of these returns what should stand in the value's place: itself, a new reference, or NULL. */
static json_t *check(struct schema_walk *walk, json_t *value, const char *type);

static json_t *check_string(struct schema_walk *walk, json_t *value, const char *type)
{
    if (json_is_string(value))
        return value;
    return mistyped(walk, value,
                    json_is_number(value) || json_is_boolean(value) ? "a string (put it in quotes)"
                                                                    : "a string");
}

static json_t *check_bool(struct schema_walk *walk, json_t *value, const char *type)
{
    return json_is_boolean(value) ? value : mistyped(walk, value, "true or false, without quotes");
}

static json_t *check_int(struct schema_walk *walk, json_t *value, const char *type)
{
    int64_t low, high, number = json_integer_value(value);
    double real = json_real_value(value);

    if (json_is_real(value) && real > -1e15 && real < 1e15 && real == (double)(int64_t)real)
        number = (int64_t)real;
    else if (!json_is_integer(value))
        return mistyped(walk, value,
                        json_is_string(value) ? "a whole number, without quotes" : "a whole number");
    schema_int_bounds(type, &low, &high);
    if (number < low || number > high)
        return mistyped(walk, value, FORMAT("from %lld to %lld", (long long)low, (long long)high));
    return json_is_integer(value) ? value : json_integer(number);
}

static json_t *check_int_or_string(struct schema_walk *walk, json_t *value, const char *type)
{
    return json_is_integer(value) || json_is_string(value)
               ? value
               : mistyped(walk, value, "a whole number or a string");
}

static json_t *check_quantity(struct schema_walk *walk, json_t *value, const char *type)
{
    autofree char *text = json_is_real(value)      ? xasprintf("%.15g", json_real_value(value))
                          : json_is_integer(value) ? tree_dump(value)
                                                   : xstrdup(text_or(json_string_value(value), ""));
    const char *start = text + strspn(text, " ");
    int64_t amount;

    text_trim_end(text);
    if (!quantity_parse(start, &amount))
        return mistyped(walk, value, "a quantity such as 2, 500m, 4Gi or 10G");
    if (amount < 0)
        return mistyped(walk, value, "zero or more");
    return text_equal(start, json_string_value(value)) ? value : json_string(start);
}

static json_t *check_duration(struct schema_walk *walk, json_t *value, const char *type)
{
    int64_t duration;

    return clock_parse_duration(json_string_value(value), &duration)
               ? value
               : mistyped(walk, value, "a duration such as 90s, 10m or 1h30m");
}

static json_t *check_enum(struct schema_walk *walk, json_t *value, const char *type)
{
    json_auto_t *words = schema_enum_words(type);
    const char *word = json_string_value(value);

    if (word && json_object_get(words, word))
        return value;
    /* Go writes an unset word as "". */
    if (text_equal(word, "") || !check_string(walk, value, type) || !word)
        return NULL;
    autofree char *advice = schema_suggest(word, words);
    findings_error(walk->findings, text_get(&walk->path), "\"%.80s\" is not a known value%s", word, advice);
    return NULL;
}

static void drop_nulls(json_t *value)
{
    TREE_EACH(item, value)
        drop_nulls(item);
    TREE_EACH_FIELD(field, value)
        if (json_is_null(field.value))
            json_object_del(value, field.key);
        else
            drop_nulls(field.value);
}

static json_t *check_object(struct schema_walk *walk, json_t *value, const char *type)
{
    drop_nulls(value);
    return json_is_object(value) ? value : mistyped(walk, value, "a mapping");
}

static json_t *check_remark(struct schema_walk *walk, json_t *value, const char *type)
{
    const char *remark = strchr(type, '(') + 1;
    int length = (int)strlen(remark) - 1;

    if (text_starts(type, "refuse("))
        findings_error(walk->findings, text_get(&walk->path), "Muster does not support this: %.*s", length,
                       remark);
    else
        findings_warn(walk->findings, text_get(&walk->path), "has no effect: %.*s", length, remark);
    return NULL;
}

static json_t *check_drop(struct schema_walk *walk, json_t *value, const char *type)
{
    return NULL;
}

static json_t *check_list(struct schema_walk *walk, json_t *value, const char *type)
{
    const char *item_type = type + 2;

    if (!json_is_array(value))
        return mistyped(walk, value, "a list");
    TREE_EACH(item, value) {
        size_t parent = walk->path.length;

        text_printf(&walk->path, "[%zu]", TREE_INDEX(item));
        json_t *checked = check(walk, item, item_type);
        /* A blank keeps the later items at their positions. */
        if (checked != item)
            json_array_set_new(value, TREE_INDEX(item),
                               checked                  ? checked
                               : schema_type(item_type) ? json_object()
                                                        : json_string(""));
        leave(walk, parent);
    }
    return value;
}

static void check_field(struct schema_walk *walk, const struct tree_field *field, const char *type)
{
    size_t parent = enter(walk, field->key);
    json_t *checked = json_is_null(field->value) ? NULL : check(walk, field->value, type);

    if (!checked)
        json_object_del(field->object, field->key);
    else if (checked != field->value)
        json_object_set_new(field->object, field->key, checked);
    leave(walk, parent);
}

static json_t *check_map(struct schema_walk *walk, json_t *value, const char *type)
{
    if (!json_is_object(value))
        return mistyped(walk, value, "a mapping");
    if (json_object_size(value) > LARGEST_MAP) {
        findings_error(walk->findings, text_get(&walk->path), "has %zu entries; the most is %d",
                       json_object_size(value), LARGEST_MAP);
        return NULL;
    }
    TREE_EACH_FIELD(field, value) {
        /* In a map the key itself means something, so `ssh:` is `ssh: []` and `label:` is `label: ""`. */
        if (json_is_null(field.value) && (text_starts(type + 2, "[]") || text_equal(type + 2, "string")))
            json_object_set_new(value, field.key, type[2] == '[' ? json_array() : json_string(""));
        else
            check_field(walk, &field, type + 2);
    }
    return value;
}

static void report_unknown(struct schema_walk *walk, const struct tree_field *field, const json_t *type)
{
    enum { ENOUGH = 200 };
    autofree char *advice =
        walk->findings->count < ENOUGH ? schema_suggest(field->key, tree_get(type, "fields")) : xstrdup("");
    size_t parent = enter(walk, field->key);

    if (tree_true(type, "open")) {
        findings_warn(walk->findings, walk->path.data, "unknown field, passed on to Kubernetes as it is%s",
                      advice);
    } else {
        findings_error(walk->findings, walk->path.data, "unknown field%s", advice);
        json_object_del(field->object, field->key);
    }
    leave(walk, parent);
}

static json_t *check_named(struct schema_walk *walk, json_t *value, const json_t *type)
{
    const json_t *fields = tree_get(type, "fields");

    if (!json_is_object(value))
        return mistyped(walk, value, "a mapping");
    TREE_EACH_FIELD(field, value) {
        const char *field_type = json_string_value(json_object_get(fields, field.key));

        if (field_type)
            check_field(walk, &field, field_type);
        else
            report_unknown(walk, &field, type);
    }
    TREE_EACH(name, tree_get(type, "required"))
        if (!json_object_get(value, json_string_value(name)))
            findings_missing(walk->findings, FORMAT("%s.%s", text_get(&walk->path), json_string_value(name)),
                             "; add it");
    return value;
}

static json_t *check(struct schema_walk *walk, json_t *value, const char *type)
{
    static const struct {
        const char *prefix;
        json_t *(*check)(struct schema_walk *, json_t *, const char *);
    } forms[] = {{"string", check_string},
                 {"[]", check_list},
                 {"{}", check_map},
                 {"intOrString", check_int_or_string},
                 {"int", check_int},
                 {"quantity", check_quantity},
                 {"bool", check_bool},
                 {"enum(", check_enum},
                 {"duration", check_duration},
                 {"object", check_object},
                 {"refuse(", check_remark},
                 {"ignore(", check_remark},
                 {"drop", check_drop}};
    const json_t *named = schema_type(type);

    if (named)
        return check_named(walk, value, named);
    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        if (text_starts(type, forms[i].prefix))
            return forms[i].check(walk, value, type);
    abort(); /* A unit test holds that every type in the schemas is defined. */
}

void schema_check(json_t *value, const char *type, const char *path, struct findings *findings)
{
    struct schema_walk walk = {.findings = findings};

    text_add(&walk.path, path, strlen(path));
    check(&walk, value, type);
    text_clear(&walk.path);
}
