#include "cli/jobs/jobs.h"

#include "base/url.h"
#include "cli/terminal/output.h"

enum { PAGE = 1000, MOST_CHOSEN = 100000 };

/* Takes the newest job of that name in each namespace. Returns the only one of those, or else the only one
 * that has not ended. */
static json_t *pick(json_t *jobs, const json_t *in_own_namespace, const char *name)
{
    json_auto_t *newest = json_object();
    json_t *picked = NULL, *other = NULL;
    bool any_runs = false;

    TREE_EACH(job, jobs)
        if (!json_object_get(newest, tree_text(job, "namespace")))
            json_object_set(newest, tree_text(job, "namespace"), job);
    TREE_EACH_FIELD(job, newest)
        any_runs |= !job_has_ended(job.value);
    if (in_own_namespace && !any_runs)
        return json_incref((json_t *)in_own_namespace);
    TREE_EACH_FIELD(job, newest)
        if (!any_runs || !job_has_ended(job.value))
            *(picked ? &other : &picked) = job.value;
    if (other)
        fail("there is a job %s in %s and one in %s; choose with -n", name, tree_text(picked, "namespace"),
             tree_text(other, "namespace"));
    else if (!picked)
        fail("no job has the id or name \"%s\"", name);
    else if (in_own_namespace)
        print_line(stderr, "%s/%s has ended, so this is %s/%s; choose with -n",
                   tree_text(in_own_namespace, "namespace"), name, tree_text(picked, "namespace"), name);
    return other ? NULL : json_incref(picked);
}

json_t *jobs_find_one(struct client *client, const char *name, const char *namespace, bool *away)
{
    autofree char *encoded = url_escape(name);
    text_auto path = {0};
    text_auto search = {0};

    text_printf(&path, "/v1/jobs/%s", encoded);
    url_add_query(&path, "namespace", namespace);
    struct call call = {.method = "GET", .path = path.data};
    json_auto_t *reply = client_try(client, &call);
    bool found = call.status == 200;
    if (found && (namespace || !job_has_ended(reply) || tree_is(reply, "id", name)))
        return json_incref(reply);
    if (!found && (call.status != 404 || namespace || !*name)) {
        if (away)
            *away = call_may_pass(&call);
        if (!away || !*away)
            fail("%s", tree_text(reply, "detail"));
        return NULL;
    }
    text_printf(&search, "/v1/jobs?limit=%d&name=%s", PAGE, encoded);
    json_auto_t *page = client_call(client, "GET", search.data, NULL);
    return page ? pick(tree_get(page, "items"), found ? reply : NULL, name) : NULL;
}

json_t *client_find_job(struct client *client, const struct invocation *invocation)
{
    return jobs_find_one(client, invocation->arguments[0], flag_value(invocation, "namespace"), NULL);
}

json_t *client_call_job(const struct invocation *invocation, const char *method, const char *suffix,
                        const json_t *body)
{
    client_auto client = {0};
    json_auto_t *job = client_open(&client) ? client_find_job(&client, invocation) : NULL;

    return job ? client_call(&client, method, FORMAT("/v1/jobs/%s%s", tree_text(job, "id"), suffix), body)
               : NULL;
}

json_t *jobs_list_filtered(struct client *client, const struct invocation *invocation, const char *state,
                           int64_t limit)
{
    static const char *const filters[] = {"namespace", "queue", "cluster", "submitter"};
    json_auto_t *list = json_pack("{s:[],s:n}", "items", "next");

    do {
        text_auto path = {0};

        text_printf(&path, "/v1/jobs?limit=%lld",
                    (long long)min64(PAGE, limit - (int64_t)json_array_size(tree_get(list, "items"))));
        url_add_query(&path, "cursor", tree_text(list, "next"));
        url_add_query(&path, "state", state);
        url_add_query(&path, "labelSelector", flag_value(invocation, "selector"));
        for (size_t i = 0; i < ARRAY_LEN(filters); i++)
            url_add_query(&path, filters[i], flag_value(invocation, filters[i]));
        json_auto_t *page = client_call(client, "GET", path.data, NULL);
        if (!page)
            return NULL;
        json_array_extend(tree_get(list, "items"), tree_get(page, "items"));
        tree_copy(list, "next", page, "next");
    } while (tree_text(list, "next") && (int64_t)json_array_size(tree_get(list, "items")) < limit);
    return json_incref(list);
}

/* A command that waits may itself start while the gateway restarts. */
static int choose_named(struct client *client, const struct invocation *invocation, const char *name,
                        json_t *jobs)
{
    struct wait wait = {0};
    bool waits = text_equal(invocation->command->name, "wait") && wait_read_timeout(&wait, invocation),
         away = false;
    int64_t deadline = wait.deadline ? wait.deadline : clock_steady() + 10 * SECOND;
    json_t *job;

    while (!(job = jobs_find_one(client, name, flag_value(invocation, "namespace"), waits ? &away : NULL)) &&
           away && clock_steady() < deadline)
        away = false;
    if (!job && away)
        fail("cannot reach %s", client->server);
    if (job && !tree_find(jobs, "id", tree_text(job, "id")))
        json_array_append(jobs, job);
    json_decref(job);
    return job ? EXIT_DONE : EXIT_FAILED;
}

int jobs_choose(struct client *client, const struct invocation *invocation, json_t *jobs)
{
    const char *selector = flag_value(invocation, "selector");
    int status = EXIT_DONE;

    if (!selector == !invocation->argument_count)
        return fail_usage(invocation, "expected JOB, or else -l SELECTOR");
    if (selector && !selector[strspn(selector, " ,")])
        return fail_usage(invocation, "-l is empty, and would select every job");
    if (!client_open(client))
        return EXIT_FAILED;
    for (int i = 0; i < invocation->argument_count; i++)
        status = max_int(status, choose_named(client, invocation, invocation->arguments[i], jobs));
    if (!selector)
        return status;
    json_auto_t *list = jobs_list_filtered(client, invocation, NULL, MOST_CHOSEN);
    json_array_extend(jobs, tree_get(list, "items"));
    if (json_array_size(jobs))
        return EXIT_DONE;
    return list ? fail("no job has the labels %s", selector) : EXIT_FAILED;
}

void jobs_print_json(const struct invocation *invocation, json_t *jobs)
{
    json_auto_t *list = json_pack("{s:O}", "items", jobs);
    bool one =
        json_array_size(jobs) == 1 && invocation->argument_count <= 1 && !flag_value(invocation, "selector");

    if (wants_json(invocation) && (json_array_size(jobs) || invocation->argument_count != 1))
        print_json(one ? json_array_get(jobs, 0) : list);
}
