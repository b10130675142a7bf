#include "api/job/allowance.h"

#include "api/job/job.h"

bool allowance_take(struct allowance *allowance, int64_t bytes, const char *field, struct findings *findings)
{
    if (!allowance)
        return true;
    if (!allowance->exceeded && bytes <= allowance->left) {
        allowance->left -= bytes;
        return true;
    }
    if (!allowance->exceeded)
        findings_error(
            findings, field,
            "with groups, runtimes and aliases expanded, the request's jobs come to more than %d MiB; "
            "split the file, or give the job fewer groups or a smaller pod template",
            LARGEST_ALLOWANCE >> 20);
    allowance->exceeded = true;
    return false;
}

bool allowance_take_document(struct allowance *allowance, const json_t *document, struct findings *findings)
{
    int64_t weight = allowance ? tree_weight(document) : 0;

    if (weight <= HEAVIEST_DOCUMENT)
        return allowance_take(allowance, weight, "spec", findings);
    findings_error(findings, "",
                   "the document has so many values that it takes over %d MiB once it is read; remove some",
                   HEAVIEST_DOCUMENT >> 20);
    allowance->exceeded = true;
    return false;
}

/* Groups share their template, but each is placed by a copy of what in it bears on placement. */
static int64_t weigh_group(const json_t *template)
{
    enum { BARE_GROUP = 2 << 10 };
    static const char *const lists[] = {"spec.initContainers", "spec.containers"}, *const shared[] = {
                                                                                       "env", "args",
                                                                                       "command"};
    int64_t weight =
        BARE_GROUP + tree_weight(template) - tree_weight(tree_get(template, "metadata.annotations"));

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(template, lists[i]))
            for (size_t j = 0; j < ARRAY_LEN(shared); j++)
                weight -= tree_weight(tree_get(container, shared[j]));
    return weight;
}

int64_t allowance_weigh_groups(const json_t *normal)
{
    int64_t weight = 0, groups_left = JOB_MOST_ROLES;

    /* A job of more groups is refused for that, and no more of them are built. */
    TREE_EACH(entry, tree_get(normal, "spec.roles")) {
        int64_t more = min64(max64(tree_int(entry, "groups", 1), 1) - 1, groups_left);

        weight += more ? more * weigh_group(tree_get(entry, "template")) : 0;
        groups_left -= more;
    }
    return weight;
}
