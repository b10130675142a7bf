/* Cancel, suspend, resume, scale and delete. Each is decided on the job as last committed, and acknowledged
 * once its own change is; the cluster follows after that. */
#include "api/check.h"
#include "api/schema.h"
#include "gateway/dispatch/attempt.h"
#include "gateway/http/routes.h"

/* While another change to the job is being written, the command looks again this often, for so long. */
#define BUSY_POLL 2
#define BUSY_LIMIT (10 * SECOND)

struct command {
    struct request *request;
    enum goal goal;
    json_t *scale; /* the body, if this is a resize */
    json_t *deleted;
    int64_t deadline;
    struct timer *retry;
};

static void destroy(struct command *command)
{
    timer_free(command->retry);
    json_decref(command->scale);
    json_decref(command->deleted);
    free(command);
}

static void on_committed(void *context, json_t *row, const char *failure)
{
    struct command *command = context;
    struct request *request = command->request;

    if (command->deleted && !failure) {
        copies_job_deleted(request->gateway, command->deleted);
        gateway_announce(request->gateway);
    }
    if (!reply_store_failure(request, failure))
        reply_json(request,
                   !row                           ? 204
                   : command->goal == GOAL_DELETE ? 202
                                                  : 200,
                   row ? jobs_view(request, row) : NULL);
    destroy(command);
}

static void audit(const struct command *command, const json_t *row, const char *more)
{
    static const char *const actions[] = {[GOAL_RUN] = "job.resume",
                                          [GOAL_SUSPEND] = "job.suspend",
                                          [GOAL_CANCEL] = "job.cancel",
                                          [GOAL_DELETE] = "job.delete"};

    request_audit(command->request, command->scale ? "job.scale" : actions[command->goal],
                  tree_text(row, "id"),
                  FORMAT("%s/%s%s", tree_text(row, "namespace"), tree_text(row, "name"), more));
}

static int choose_role(struct request *request, const struct job *job, const char *name)
{
    json_auto_t *all = json_object();
    int resizable = 0, role = name ? job_role(job, name) : job->scale_role;

    for (int i = 0; i < job->role_count; i++) {
        json_object_set_new(all, job->roles[i].title, json_true());
        resizable += job->roles[i].resizable;
    }
    if (role >= 0 && (name || resizable <= 1))
        return role;
    autofree char *advice = schema_suggest(text_or(name, ""), all);
    reply_problem(request, 422, "role", "%s%s",
                  name ? "the job has no such role" : "is required, since several roles can be resized",
                  advice);
    return -1;
}

/* These return false if they have replied, and so are done with the command. */
static bool scale(struct command *command, struct intent *intent, const json_t *row)
{
    struct request *request = command->request;
    job_auto *job = intent_load_job(row);
    int replicas = (int)tree_int(command->scale, "replicas", 0);
    struct error error;

    if (!job)
        return !reply_store_failure(request, "the job's stored form is unreadable");
    int role = choose_role(request, job, tree_text(command->scale, "role"));
    if (role < 0)
        return false;
    autofree int *sizes = job_sizes(job);
    if (!check_resize(job, sizes, role, replicas, &error)) {
        reply_problem(request, 422, job->roles[role].resizable ? "replicas" : "role", "%s", error.text);
        return false;
    }
    /* Only a layer can pass this parameter. */
    if (request_query(request, "dryRun")) {
        reply_json(request, 200, json_object());
        return false;
    }
    const char *message = FORMAT("%s resized from %d to %d", job->roles[role].title, sizes[role], replicas);
    sizes[role] = replicas;
    json_auto_t *by_role = intent_sizes(job, sizes);
    autofree char *shape = shape_describe(job, sizes, intent->ticket.shape->priority);
    if (intent->attempt)
        *intent->attempt->reason = '\0';
    audit(command, row, FORMAT(": %s", message));
    intent_change(request->gateway, intent,
                  &(struct job_update){.reason = "Resized",
                                       .message = message,
                                       .sizes = by_role,
                                       .shape = shape,
                                       .resizes = true,
                                       .logs_event = true},
                  on_committed, command);
    return true;
}

bool command_direct(const struct intent *intent, enum goal goal, struct job_update *update)
{
    static const char *const reasons[] = {[GOAL_RUN] = "Resumed",
                                          [GOAL_SUSPEND] = "Suspending",
                                          [GOAL_CANCEL] = "Cancelling",
                                          [GOAL_DELETE] = "Deleting"};

    if (goal == GOAL_RUN ? intent->goal < GOAL_SUSPEND : intent->goal >= goal)
        return false;
    update->reason = reasons[goal];
    update->message = "resumed";
    update->logs_event = true;
    if (!intent->attempt) {
        intent_settle(goal, update);
        return true;
    }
    /* Resumed while it is still stopping, it stops first and then waits its turn again. */
    update->goal = goal_names[goal == GOAL_RUN ? GOAL_REQUEUE : goal];
    update->state = job_state_names[STATE_STOPPING];
    update->message = "waiting for its pods to stop";
    return true;
}

static bool redirect(struct command *command, struct intent *intent, const json_t *row)
{
    struct request *request = command->request;
    struct job_update update = {0};

    if (!command_direct(intent, command->goal, &update)) {
        reply_json(request, command->goal == GOAL_DELETE ? 202 : 200, jobs_view(request, row));
        return false;
    }
    audit(command, row, "");
    intent_change(request->gateway, intent, &update, on_committed, command);
    return true;
}

static bool command_finished_job(struct command *command, json_t *row)
{
    struct request *request = command->request;

    if (command->goal == GOAL_DELETE) {
        command->deleted = json_incref(row);
        audit(command, row, "");
        store_remove_job(request->gateway->store, tree_text(row, "id"), on_committed, command);
        return true;
    }
    if (command->goal == GOAL_CANCEL && tree_is(row, "state", "Cancelled"))
        reply_json(request, 200, jobs_view(request, row));
    else
        reply_problem(request, 409, NULL, "job %s has already ended as %s", tree_text(row, "name"),
                      tree_text(row, "state"));
    return false;
}

static bool decide(struct command *command, json_t *row)
{
    struct request *request = command->request;
    struct intent *intent = intent_find(request->gateway, tree_text(row, "id"));

    if (tree_get(row, "finished_at"))
        return command_finished_job(command, row);
    if (!intent || intent->busy || intent->revision != tree_int(row, "revision", 0)) {
        if (clock_steady() > command->deadline)
            return !reply_store_failure(request, "the job's last change is still being written");
        timer_set(command->retry, BUSY_POLL);
        return true;
    }
    if (intent->goal >= GOAL_CANCEL && command->goal < GOAL_CANCEL) {
        reply_problem(request, 409, NULL, "job %s is being cancelled", tree_text(row, "name"));
        return false;
    }
    return command->scale ? scale(command, intent, row) : redirect(command, intent, row);
}

static void on_found(void *context, json_t *row, const char *failure)
{
    struct command *command = context;

    if (jobs_reply_missing(command->request, row, failure) ||
        !auth_require_namespace(command->request, tree_text(row, "namespace")) || !decide(command, row))
        destroy(command);
}

static void look_up(void *context)
{
    struct command *command = context;

    jobs_find(command->request, command->scale ? JOB_WITH_INTENT : JOB_ALONE, on_found, command);
}

static void start(struct request *request, enum goal goal, json_t *body)
{
    struct command *command = xcalloc(1, sizeof *command);

    *command = (struct command){.request = request,
                                .goal = goal,
                                .scale = body,
                                .deadline = clock_steady() + BUSY_LIMIT,
                                .retry = timer_new(request->gateway->loop, look_up, command)};
    look_up(command);
}

void route_cancel(struct request *request)
{
    start(request, GOAL_CANCEL, NULL);
}

void route_suspend(struct request *request)
{
    start(request, GOAL_SUSPEND, NULL);
}

void route_resume(struct request *request)
{
    start(request, GOAL_RUN, NULL);
}

void route_delete_job(struct request *request)
{
    start(request, GOAL_DELETE, NULL);
}

void route_scale(struct request *request)
{
    json_t *body = request_json(request, "ScaleRequest");

    if (body)
        start(request, GOAL_RUN, body);
}
