#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

enum { PAGE = 1000, DEFAULT_LIMIT = 1000 };

static json_t *list_jobs(struct client *client, const struct invocation *invocation, int64_t limit)
{
    static const char *const filters[] = {"namespace", "state", "queue", "cluster"};
    json_auto_t *list = json_pack("{s:[],s:n}", "items", "next");

    do {
        text_auto path = {0};

        text_printf(&path, "/v1/jobs?limit=%lld&cursor=%s",
                    (long long)min64(PAGE, limit - (int64_t)json_array_size(tree_get(list, "items"))),
                    text_or(tree_text(list, "next"), ""));
        for (size_t i = 0; i < ARRAY_LEN(filters); i++) {
            autofree char *value = text_url_encode(text_or(flag_value(invocation, filters[i]), ""));
            text_printf(&path, "&%s=%s", filters[i], value);
        }
        json_auto_t *page = client_call(client, "GET", path.data, NULL);
        if (!page)
            return NULL;
        json_array_extend(tree_get(list, "items"), tree_get(page, "items"));
        tree_copy(list, "next", page, "next");
    } while (tree_text(list, "next") && (int64_t)json_array_size(tree_get(list, "items")) < limit);
    return json_incref(list);
}

static void add_row(struct table *table, const json_t *job)
{
    int64_t active = 0, replicas = 0;

    TREE_EACH(role, tree_get(job, "roles")) {
        active += tree_int(role, "active", 0);
        replicas += tree_int(role, "replicas", 0);
    }
    table_fields(table, job, "id namespace name kind state cluster");
    table_cell(table, "%lld/%lld", (long long)active, (long long)replicas);
    table_cell(table, "%s", clock_format_age(clock_now() - tree_time(job, "createdAt")).text);
    table_fields(table, job, "message");
    table_end_row(table);
}

/* Prints the jobs that differ from `shown`, which has what was last printed of each. */
static void print_changes(const struct invocation *invocation, json_t *jobs, json_t *shown)
{
    table_auto table = {0};

    if (!json_object_size(shown) && json_array_size(jobs) && !wants_json(invocation))
        table_header(&table, "ID NAMESPACE NAME KIND STATE CLUSTER PODS AGE MESSAGE");
    TREE_EACH(job, jobs) {
        if (json_equal(job, json_object_get(shown, tree_text(job, "id"))))
            continue;
        json_object_set(shown, tree_text(job, "id"), job);
        if (wants_json(invocation))
            print_json(job);
        else
            add_row(&table, job);
    }
    table_print(&table);
}

static int run(const struct invocation *invocation)
{
    client_auto client = {0};
    json_auto_t *shown = json_object();
    bool watch = flag_value(invocation, "watch") != NULL, one = invocation->argument_count > 0;
    int64_t limit = DEFAULT_LIMIT;

    if (flag_value(invocation, "limit") &&
        (!text_to_int(flag_value(invocation, "limit"), &limit) || limit < 1))
        return fail_usage(invocation, "--limit takes a positive number");
    if (!client_open(&client))
        return EXIT_FAILED;
    for (;; client_sleep(one ? POLL_INTERVAL : SECOND)) {
        json_auto_t *found =
            one ? client_find_job(&client, invocation) : list_jobs(&client, invocation, limit);

        if (!found)
            return EXIT_FAILED;
        json_auto_t *jobs = one ? json_pack("[O]", found) : json_incref(tree_get(found, "items"));
        if (wants_json(invocation) && !watch)
            print_json(found);
        else
            print_changes(invocation, jobs, shown);
        if (!watch && !wants_json(invocation) && !json_array_size(jobs))
            print_line(stderr, "no jobs");
        if (!watch && tree_text(found, "next"))
            print_line(stderr, "these are the newest %lld; raise --limit for more", (long long)limit);
        if (!watch || (one && job_has_ended(found)))
            return EXIT_DONE;
    }
}

const struct command command_get = {"get",
                                    "[JOB]",
                                    "Show one job, or the newest",
                                    0,
                                    1,
                                    run,
                                    {
                                        NAMESPACE_FLAG,
                                        {"watch", 'w', NULL, "keep printing changes"},
                                        {"state", 0, "STATE", "only jobs in this state"},
                                        {"queue", 0, "QUEUE", "only jobs of this queue"},
                                        {"cluster", 0, "NAME", "only jobs on this cluster"},
                                        {"limit", 0, "N", "at most this many; 1000 if unset"},
                                        OUTPUT_FLAG,
                                    }};
