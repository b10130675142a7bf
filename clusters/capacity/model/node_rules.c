#include "clusters/capacity/model/node_rules.h"

void taints_read(struct taints *taints, const json_t *list)
{
    TREE_EACH(item, (json_t *)list) {
        if (tree_is(item, "effect", "PreferNoSchedule"))
            continue;
        *APPEND(taints->items, taints->count) =
            (struct taint){.key = xstrdup(text_or(tree_text(item, "key"), "")),
                           .value = xstrdup(text_or(tree_text(item, "value"), "")),
                           .effect = xstrdup(text_or(tree_text(item, "effect"), "")),
                           .any_value = tree_is(item, "operator", "Exists"),
                           .order = tree_is(item, "operator", "Gt") - tree_is(item, "operator", "Lt")};
    }
}

void taints_add(struct taints *taints, const struct taint *taint)
{
    *APPEND(taints->items, taints->count) = (struct taint){.key = xstrdup(taint->key),
                                                           .value = xstrdup(taint->value),
                                                           .effect = xstrdup(taint->effect),
                                                           .any_value = taint->any_value,
                                                           .order = taint->order};
}

json_t *taints_to_json(const struct taints *taints)
{
    json_t *list = json_array();

    for (size_t i = 0; i < taints->count; i++)
        json_array_append_new(list, json_pack("{s:s,s:s,s:s}", "key", taints->items[i].key, "value",
                                              taints->items[i].value, "effect", taints->items[i].effect));
    return list;
}

void taints_clear(struct taints *taints)
{
    for (size_t i = 0; i < taints->count; i++) {
        free(taints->items[i].key);
        free(taints->items[i].value);
        free(taints->items[i].effect);
    }
    free(taints->items);
    *taints = (struct taints){0};
}

static bool takes_value(const struct taint *toleration, const char *value)
{
    int64_t given, bound;

    if (!toleration->order)
        return toleration->any_value || text_equal(toleration->value, value);
    return text_to_int(value, &given) && text_to_int(toleration->value, &bound) &&
           compare64(given, bound) == toleration->order;
}

static bool tolerates(const struct taints *tolerations, const struct taint *taint)
{
    for (size_t i = 0; tolerations && i < tolerations->count; i++) {
        const struct taint *toleration = &tolerations->items[i];

        if ((!*toleration->effect || text_equal(toleration->effect, taint->effect)) &&
            (!*toleration->key || text_equal(toleration->key, taint->key)) &&
            takes_value(toleration, taint->value))
            return true;
    }
    return false;
}

const struct taint *taints_untolerated(const struct taints *taints, const struct taints *tolerations,
                                       const struct taints *more)
{
    for (size_t i = 0; i < taints->count; i++)
        if (!tolerates(tolerations, &taints->items[i]) && !tolerates(more, &taints->items[i]))
            return &taints->items[i];
    return NULL;
}

void node_rules_read_terms(struct node_rules *rules, json_t *terms)
{
    TREE_EACH(item, terms) {
        struct node_term *term = APPEND(rules->terms, rules->term_count);

        selector_read_expressions(&term->labels, tree_get(item, "matchExpressions"), "key");
        selector_read_expressions(&term->fields, tree_get(item, "matchFields"), "key");
    }
}

void node_rules_read(struct node_rules *rules, const json_t *spec)
{
    const char *node_name = tree_text(spec, "nodeName");

    selector_read_labels(&rules->required, tree_get(spec, "nodeSelector"));
    node_rules_read_terms(
        rules,
        tree_get(spec,
                 "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"));
    if (node_name && *node_name)
        text_replace(&rules->node_name, node_name);
    taints_read(&rules->tolerations, tree_get(spec, "tolerations"));
}

void node_rules_clear(struct node_rules *rules)
{
    selector_clear(&rules->required);
    for (size_t i = 0; i < rules->term_count; i++) {
        selector_clear(&rules->terms[i].labels);
        selector_clear(&rules->terms[i].fields);
    }
    free(rules->terms);
    free(rules->node_name);
    taints_clear(&rules->tolerations);
    *rules = (struct node_rules){0};
}

static const struct requirement *unmet_label(const struct selector *selector, const struct node_view *node)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *requirement = &selector->items[i];

        if (!requirement_accepts(requirement, labels_get(node->labels, requirement->key)) &&
            !(node->unknown && labels_get(node->unknown, requirement->key)) &&
            !(node->any_labels && !text_equal(requirement->key, LABEL_HOSTNAME)))
            return requirement;
    }
    return NULL;
}

static const struct requirement *unmet_in_term(const struct node_term *term, const struct node_view *node)
{
    for (size_t i = 0; node->name && i < term->fields.count; i++)
        if (!requirement_accepts(&term->fields.items[i], node->name))
            return &term->fields.items[i];
    return unmet_label(&term->labels, node);
}

bool node_rules_select(const struct node_rules *rules, const struct node_view *node, char **why)
{
    const struct requirement *unmet = unmet_label(&rules->required, node);
    bool named = !rules->node_name || !node->name || text_equal(rules->node_name, node->name),
         matched = !rules->term_count;

    /* A term with no requirement matches no node. */
    for (size_t i = 0; i < rules->term_count && !matched; i++)
        matched = rules->terms[i].labels.count + rules->terms[i].fields.count &&
                  !unmet_in_term(&rules->terms[i], node);
    if (named && matched && !unmet)
        return true;
    if (why && !unmet && !matched)
        unmet = unmet_in_term(&rules->terms[0], node);
    if (why)
        *why = unmet   ? requirement_describe(unmet)
               : named ? xstrdup("an empty affinity term")
                       : xasprintf("nodeName=%s", rules->node_name);
    return false;
}

bool node_rules_select_beside(const struct node_rules *rules, const struct node_rules *winner,
                              const struct node_view *node, char **why)
{
    if (!winner->required.count && !winner->term_count)
        return node_rules_select(rules, node, why);
    struct node_rules rest = *rules;
    autofree struct requirement *kept = xcalloc(rules->required.count, sizeof *kept);

    rest.required = (struct selector){kept};
    rest.term_count = winner->term_count ? 0 : rules->term_count;
    ARRAY_EACH(own, rules->required.items, rules->required.count) {
        bool replaced = false;

        ARRAY_EACH(other, winner->required.items, winner->required.count)
            replaced |= text_equal(own->key, other->key);
        if (!replaced)
            kept[rest.required.count++] = *own;
    }
    return node_rules_select(&rest, node, why);
}

static bool selector_mentions(const struct selector *selector, const struct labels *keys)
{
    for (size_t i = 0; i < selector->count; i++)
        if (labels_get(keys, selector->items[i].key))
            return true;
    return false;
}

bool node_rules_mention(const struct node_rules *rules, const struct labels *keys)
{
    for (size_t i = 0; i < rules->term_count; i++)
        if (rules->terms[i].fields.count || selector_mentions(&rules->terms[i].labels, keys))
            return true;
    return rules->node_name || selector_mentions(&rules->required, keys);
}
