#include "clusters/capacity/model/pod_sort.h"

#include "api/kube/names.h"

#define NAMESPACE_NAME "kubernetes.io/metadata.name"

static bool is_per_pod(const char *key)
{
    return text_ends(key, "index") || text_ends(key, "pod-name");
}

static void read_selector(struct selector *selector, const json_t *object)
{
    selector_read_labels(selector, tree_get(object, "matchLabels"));
    selector_read_expressions(selector, tree_get(object, "matchExpressions"), "key");
}

static void add_own_values(struct pod_term *term, json_t *keys, const char *operator,
                           const struct pod_sort * owner)
{
    TREE_EACH(item, keys) {
        const char *key = text_or(json_string_value(item), ""), *value = labels_get(&owner->labels, key);
        json_auto_t *list =
            value ? json_pack("[{s:s,s:s,s:[s]}]", "key", key, "operator", operator, "values", value) : NULL;

        selector_read_expressions(&term->labels, list, "key");
        term->vague |= is_per_pod(key);
    }
}

void pod_term_read(struct pod_term *term, const json_t *object, const struct pod_sort *owner)
{
    *term = (struct pod_term){.key = xstrdup(text_or(tree_text(object, "topologyKey"), "")),
                              .selects_none = !tree_get(object, "labelSelector"),
                              .selects_namespaces = tree_get(object, "namespaceSelector") != NULL};
    read_selector(&term->labels, tree_get(object, "labelSelector"));
    add_own_values(term, tree_get(object, "matchLabelKeys"), "In", owner);
    add_own_values(term, tree_get(object, "mismatchLabelKeys"), "NotIn", owner);
    string_list_read(&term->namespaces, tree_get(object, "namespaces"));
    read_selector(&term->of_namespaces, tree_get(object, "namespaceSelector"));
    if (!term->namespaces.count && !term->selects_namespaces)
        string_list_add(&term->namespaces, owner->namespace);
    ARRAY_EACH(each, term->labels.items, term->labels.count) {
        term->vague |= is_per_pod(each->key);
        term->by_job |= label_names_job(each->key) && each->match == MATCH_IN && each->value_count == 1 &&
                        text_equal(each->values[0], labels_get(&owner->labels, each->key));
    }
    for (size_t i = 0; i < term->of_namespaces.count; i++)
        term->vague |= !text_equal(term->of_namespaces.items[i].key, NAMESPACE_NAME);
}

void pod_term_clear(struct pod_term *term)
{
    free(term->key);
    selector_clear(&term->labels);
    selector_clear(&term->of_namespaces);
    string_list_clear(&term->namespaces);
}

static bool selects_namespace(const struct pod_term *term, const char *namespace)
{
    for (size_t i = 0; i < term->of_namespaces.count; i++)
        if (text_equal(term->of_namespaces.items[i].key, NAMESPACE_NAME) &&
            !requirement_accepts(&term->of_namespaces.items[i], namespace))
            return false;
    return term->selects_namespaces;
}

bool pod_term_selects(const struct pod_term *term, const struct pod_sort *sort)
{
    if (term->selects_none ||
        !(string_list_has(&term->namespaces, sort->namespace) || selects_namespace(term, sort->namespace)))
        return false;
    ARRAY_EACH(each, term->labels.items, term->labels.count)
        if (!requirement_accepts(each, labels_get(&sort->labels, each->key)) && !is_per_pod(each->key))
            return false;
    return true;
}

/* Two pods that take one port on different addresses are taken to clash. */
static void describe_ports(json_t *sort, const json_t *spec, const json_t *container)
{
    TREE_EACH(port, tree_get(container, "ports")) {
        int64_t number = tree_int(port, "hostPort", 0);

        if (!number && tree_true(spec, "hostNetwork"))
            number = tree_int(port, "containerPort", 0);
        if (number)
            json_array_append_new(
                tree_array(sort, "ports"),
                tree_format("%d/%s", (int)number, text_or(tree_text(port, "protocol"), "TCP")));
    }
}

json_t *pod_sort_describe(const json_t *pod)
{
    const json_t *spec = tree_get(pod, "spec");
    json_t *sort = json_object(), *labels = tree_object(sort, "labels"),
           *repels =
               tree_get(spec, "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution");

    tree_copy(sort, "namespace", pod, "metadata.namespace");
    TREE_EACH_FIELD(label, tree_get(pod, "metadata.labels"))
        if (!is_per_pod(label.key))
            json_object_set(labels, label.key, label.value);
    if (json_array_size(repels))
        json_object_set(sort, "repels", repels);
    TREE_EACH(container, tree_get(spec, "containers"))
        describe_ports(sort, spec, container);
    TREE_EACH(container, tree_get(spec, "initContainers"))
        if (tree_is(container, "restartPolicy", "Always"))
            describe_ports(sort, spec, container);
    TREE_EACH(volume, tree_get(spec, "volumes")) {
        const char *claim = tree_text(volume, "persistentVolumeClaim.claimName"),
                   *name = tree_text(pod, "metadata.name");

        if (claim || (name && tree_get(volume, "ephemeral")))
            json_array_append_new(tree_array(sort, "claims"),
                                  claim ? json_string(claim)
                                        : tree_format("%s-%s", name, text_or(tree_text(volume, "name"), "")));
    }
    if (tree_get(pod, "metadata.deletionTimestamp"))
        tree_set(sort, "terminating", json_true());
    return sort;
}

struct pod_sort *pod_sort_read(const json_t *description, const char *namespace)
{
    struct pod_sort *sort = xcalloc(1, sizeof *sort);

    sort->namespace = xstrdup(text_or(tree_text(description, "namespace"), namespace));
    sort->terminating = tree_true(description, "terminating");
    labels_read(&sort->labels, tree_get(description, "labels"));
    string_list_read(&sort->ports, tree_get(description, "ports"));
    string_list_read(&sort->claims, tree_get(description, "claims"));
    TREE_EACH(term, tree_get(description, "repels"))
        pod_term_read(APPEND(sort->repels, sort->repel_count), term, sort);
    return sort;
}

void pod_sort_destroy(struct pod_sort *sort)
{
    for (size_t i = 0; i < sort->repel_count; i++)
        pod_term_clear(&sort->repels[i]);
    labels_clear(&sort->labels);
    string_list_clear(&sort->ports);
    string_list_clear(&sort->claims);
    free(sort->repels);
    free(sort->namespace);
    free(sort->text);
    free(sort);
}

bool pod_sort_is_assertive(const struct pod_sort *sort)
{
    return sort->repel_count || sort->ports.count || sort->claims.count;
}
