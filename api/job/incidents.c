#include "api/job/incidents.h"

/* This is twice the longest wait before a try. */
#define QUIET (10 * MINUTE)

/* The list is part of every write of the status. */
enum { MOST_ENTRIES = 16, MOST_NAMES = 16 };

const char *const culprit_words[] = {"Nobody", "Job", "Node", "Cluster"};
const char *const budget_words[] = {"Nothing", "Recovery", "Retry"};
const char *const response_words[] = {"None",    "RestartContainer", "Wait",        "ForceDelete",
                                      "FailPod", "RestartPod",       "RestartRole", "RestartJob",
                                      "Requeue", "FailJob"};

bool response_tries_again(enum response response)
{
    return response == RESPOND_WAIT || (response >= RESPOND_RESTART_POD && response <= RESPOND_REQUEUE);
}

json_t *incidents_last(const json_t *list)
{
    return json_array_get(list, json_array_size(list) - 1);
}

void incidents_add(json_t **list, json_t *entry)
{
    tree_set(entry, "number", json_integer(tree_int(incidents_last(*list), "number", 0) + 1));
    if (!*list)
        *list = json_array();
    json_array_append_new(*list, entry);
}

void incidents_name_pod(json_t *entry, const char *pod)
{
    if (!pod || tree_has_text(tree_get(entry, "pods"), pod))
        return;
    tree_set(entry, "podCount", json_integer(tree_int(entry, "podCount", 0) + 1));
    if (json_array_size(tree_get(entry, "pods")) < MOST_NAMES)
        json_array_append_new(tree_array(entry, "pods"), json_string(pod));
}

void incidents_settle(json_t *list, int64_t recovered_at)
{
    while (json_array_size(list) > MOST_ENTRIES)
        json_array_remove(list, 0);
    TREE_EACH(entry, list)
        if (!tree_get(entry, "recoveredAt"))
            tree_set(entry, "recoveredAt", tree_moment(recovered_at));
}

json_t *incidents_find(const json_t *list, int number)
{
    return json_array_get(list, (size_t)(number - tree_int(json_array_get(list, 0), "number", 0)));
}

int incidents_count_in_a_row(json_t *list, const char *reason)
{
    int64_t attempt = tree_int(incidents_last(list), "attempt", 0), before = 0;
    int count = 0;

    TREE_EACH(entry, list) {
        if (tree_is(entry, "reason", reason) && tree_int(entry, "attempt", 0) == attempt)
            count++;
        else if (!tree_is(entry, "culprit", "Job") || tree_time(entry, "time") > before + QUIET)
            count = 0;
        before = tree_time(entry, "time");
    }
    return count;
}

static bool has_remade(const json_t *entry, const char *pod, const char *node)
{
    int action = text_index(tree_text(entry, "action"), response_words, ARRAY_LEN(response_words));

    return action >= 0 && response_tries_again((enum response)action) &&
           (action > RESPOND_RESTART_POD || !pod || tree_has_text(tree_get(entry, "pods"), pod) ||
            (node && tree_is(entry, "node", node)));
}

int incidents_count_tries(const json_t *list, const char *pod, const char *node)
{
    size_t size = json_array_size(list);
    int64_t later = tree_time(incidents_last(list), "time");
    int count = 0;

    for (size_t back = 1; back <= size && back <= MOST_ENTRIES; back++) {
        const json_t *entry = json_array_get(list, size - back);

        if (tree_time(entry, "time") + QUIET < later)
            break;
        later = tree_time(entry, "time");
        count += has_remade(entry, pod, node);
    }
    return count;
}
