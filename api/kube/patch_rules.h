/* How Kubernetes merges a field. Without a rule, a map is merged by its keys and a list is replaced. */
#pragma once

#include <stdbool.h>

struct patch_rule {
    /* The holder is the kind or the field that has this one. NULL stands for any. */
    const char *field, *holder;
    /* A list is merged by this field of its items, or with "" by their values. A map has none. */
    const char *key;
    /* Only server-side apply tells items apart by the second key, whose value may have a default. */
    const char *second_key, *second_default;
    /* Server-side apply takes the map, or each item of the list, as one value. */
    bool is_atomic;
    bool strategic_replaces;
    bool only_in_custom_resources;
};

/* Returns NULL if the field has no rule. */
const struct patch_rule *patch_rule_of(const char *holder, const char *field, bool is_custom_resource);
