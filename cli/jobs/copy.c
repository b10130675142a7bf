/* This copies through `tar` in the container, as kubectl does. */
#include "cli/client/session.h"
#include "cli/code/tar.h"
#include "cli/jobs/jobs.h"

#include <libgen.h>
#include <unistd.h>

struct file_copy {
    struct session session; /* The session comes first, so that a pointer to it is one to the copy. */
    const struct invocation *invocation;
    const json_t *job;
    /* These are the command's output that has come, and the part that is being unpacked. */
    struct text received, given;
};

/* A path is split into its folder and its last part. */
struct split {
    char *folder, *name;
};

static struct split split_path(const char *path)
{
    autofree char *first = xstrdup(path);
    autofree char *second = xstrdup(path);

    return (struct split){xstrdup(dirname(first)), xstrdup(basename(second))};
}

static void split_clear(struct split *split)
{
    free(split->folder);
    free(split->name);
}

static void on_received(struct session *session, int channel, const char *bytes, size_t length)
{
    autofree char *text = channel == CHANNEL_ERRORS ? xstrndup(bytes, length) : NULL;

    if (text) {
        text_trim_end(text);
        fail("in the pod: %s", text);
    } else {
        text_add(&((struct file_copy *)session)->received, bytes, length);
    }
}

static void start(struct file_copy *copy, const char *const *words, int count, bool input)
{
    autofree char *route = session_exec_route((char *const *)words, count, input, false);

    session_clear(&copy->session);
    copy->session = (struct session){copy->session.client, .received = on_received};
    session_start(&copy->session, copy->invocation, copy->job, route);
    while (!copy->session.channels && session_step(&copy->session))
        ;
}

static int finish(struct file_copy *copy)
{
    while (session_step(&copy->session))
        text_clear(&copy->received);
    return session_exit_status(&copy->session);
}

static ssize_t read_output(void *context, const void **bytes)
{
    struct file_copy *copy = context;

    while (!copy->received.length && session_step(&copy->session))
        ;
    text_clear(&copy->given);
    copy->given = copy->received;
    copy->received = (struct text){0};
    *bytes = text_get(&copy->given);
    return (ssize_t)copy->given.length;
}

static int download(struct file_copy *copy, const char *remote, const char *local)
{
    CLEANUP(split_clear) struct split from = split_path(remote);
    CLEANUP(split_clear) struct split to = split_path(local);
    autofree char *name = text_equal(from.name, ".") || text_equal(from.name, "/")
                              ? xstrdup(".")
                              : xasprintf("./%s", from.name);
    bool into_folder = chdir(local) == 0;
    struct error error;

    if (!into_folder && chdir(to.folder) != 0)
        return fail("cannot enter %s: %m", to.folder);
    start(copy, (const char *[]){"tar", "-cf", "-", "-C", from.folder, name}, 6, false);
    bool unpacked = tar_extract(
        &(struct tar_extraction){read_output, copy, .from = name, .to = into_folder ? name : to.name},
        &error);
    if (!unpacked && copy->session.call && copy->given.length)
        return fail("%s", error.text);
    if (finish(copy) != EXIT_DONE)
        return EXIT_FAILED;
    return unpacked ? EXIT_DONE : fail("%s", error.text);
}

static bool write_input(void *context, const char *bytes, size_t length)
{
    struct session *session = context;

    session_write(session, CHANNEL_INPUT, bytes, length);
    while (session->full && session_step(session))
        ;
    return session->call != NULL;
}

static bool send_tree(struct file_copy *copy, const char *local, const struct stat *status, char *name,
                      struct error *error)
{
    struct tar_writer *writer = tar_begin(write_input, &copy->session);
    autofree char *real = realpath(local, NULL);
    folder_auto folder = {0};
    bool ok =
        tar_add(writer,
                &(struct folder_entry){name, status->st_mode, S_ISREG(status->st_mode) ? status->st_size : 0},
                text_or(real, local), error) &&
        (!S_ISDIR(status->st_mode) || folder_read(&folder, local, false, SIZE_MAX, error));

    for (size_t i = 0; ok && i < folder.count; i++) {
        struct folder_entry entry = folder.entries[i];
        autofree char *source = xasprintf("%s%s", folder.root, entry.path);
        autofree char *path = entry.path = xasprintf("%s/%s", name, entry.path);

        ok = tar_add(writer, &entry, source, error);
    }
    tar_end(writer);
    return ok;
}

static int upload(struct file_copy *copy, const char *local, const char *remote)
{
    CLEANUP(split_clear) struct split from = split_path(local);
    CLEANUP(split_clear) struct split to = split_path(remote);
    struct stat status;
    struct error error;

    if (stat(local, &status) != 0)
        return fail("cannot read %s: %m", local);
    start(copy, (const char *[]){"test", "-d", remote}, 3, false);
    if (copy->session.failure)
        return finish(copy);
    bool into_folder = finish(copy) == EXIT_DONE;
    start(copy, (const char *[]){"tar", "-xmf", "-", "-C", into_folder ? remote : to.folder}, 5, true);
    bool sent = send_tree(copy, local, &status, into_folder ? from.name : to.name, &error);
    /* If the session has ended, the pod's own complaint is the cause. */
    bool failed_here = !sent && copy->session.call;
    session_end_input(&copy->session);
    if (finish(copy) != EXIT_DONE && !failed_here)
        return EXIT_FAILED;
    return sent ? EXIT_DONE : fail("%s", error.text);
}

/* Returns the colon of JOB:PATH, or NULL for a local path. */
static const char *find_colon(const char *argument)
{
    const char *colon = argument + strcspn(argument, ":/");

    return *colon == ':' && colon > argument ? colon : NULL;
}

static int run(const struct invocation *invocation)
{
    const char *source = invocation->arguments[0], *target = invocation->arguments[1];
    const char *far = find_colon(source) ? source : target, *colon = find_colon(far);
    client_auto client = {0};

    if (!find_colon(source) == !find_colon(target))
        return fail_usage(invocation, "one of the two must be JOB:PATH, and the other a path here");
    autofree char *name = xstrndup(far, (size_t)(colon - far));
    json_auto_t *job =
        client_open(&client) ? jobs_find_one(&client, name, flag_value(invocation, "namespace"), NULL) : NULL;
    struct file_copy copy = {{&client}, invocation, job};
    const char *remote = colon[1] ? colon + 1 : ".";
    int status = EXIT_FAILED;
    if (job)
        status = far == source ? download(&copy, remote, target) : upload(&copy, source, remote);
    session_clear(&copy.session);
    text_clear(&copy.received);
    text_clear(&copy.given);
    return status;
}

const struct command command_copy = {
    "cp",
    "JOB:PATH PATH | PATH JOB:PATH",
    "Copy a file or a folder from or to one of a job's pods, whose image must have tar",
    2,
    2,
    run,
    {POD_FLAGS, CONTAINER_FLAG, NAMESPACE_FLAG}};
