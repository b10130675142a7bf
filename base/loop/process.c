#include "base/loop/process.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_OUTPUT = 1 << 20, EXIT_POLL = 10 };

struct process {
    pid_t pid;
    int pipe;
    struct event *readable;
    struct timer *poll;
    int64_t deadline;
    struct text output;
    process_done *done;
    void *context;
};

void process_cancel(struct process *process)
{
    if (process->pid) {
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
    }
    event_free(process->readable);
    close(process->pipe);
    timer_free(process->poll);
    text_clear(&process->output);
    free(process);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct process *process = context;
    char block[4096];
    ssize_t length = -1;

    while (process->output.length <= LARGEST_OUTPUT && (length = read(fd, block, sizeof block)) > 0)
        text_add(&process->output, block, (size_t)length);
    if (length >= 0)
        event_del(process->readable);
}

/* Polling for the exit needs no SIGCHLD handler, and is not misled by a grandchild that keeps the pipe. */
static void on_poll(void *context)
{
    struct process *process = context;
    int status = 0;
    bool ended = waitpid(process->pid, &status, WNOHANG) == process->pid;

    if (!ended && clock_steady() < process->deadline) {
        timer_set(process->poll, EXIT_POLL);
        return;
    }
    if (ended)
        process->pid = 0;
    on_readable(process->pipe, EV_READ, process);
    autofree char *output = text_take(&process->output);
    autofree char *failure = !ended              ? xstrdup("took too long")
                             : WIFEXITED(status) ? xasprintf("exited with status %d", WEXITSTATUS(status))
                                                 : xstrdup("was killed");
    process_done *done = process->done;
    context = process->context;
    process_cancel(process);
    done(context, ended && status == 0 ? output : NULL, failure);
}

static char **environment_with(char *const *variables)
{
    char **all = NULL;
    size_t count = 0, added;

    while (*variables)
        *APPEND(all, count) = *variables++;
    added = count;
    for (char **own = environ; *own; own++) {
        bool replaced = false;
        for (size_t i = 0; i < added; i++)
            replaced |= strncmp(all[i], *own, strcspn(*own, "=") + 1) == 0;
        if (!replaced)
            *APPEND(all, count) = *own;
    }
    *APPEND(all, count) = NULL;
    return all;
}

struct process *process_start(struct event_base *loop, char *const *arguments, char *const *variables,
                              int64_t timeout, process_done *done, void *context, struct error *error)
{
    autofree char **environment = environment_with(variables);
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_set(error, "cannot run %s: %s", arguments[0], strerror(errno));
        return NULL;
    }
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int cause = posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (cause) {
        close(ends[0]);
        error_set(error, "cannot run %s: %s", arguments[0], strerror(cause));
        return NULL;
    }

    struct process *process = xcalloc(1, sizeof *process);
    *process = (struct process){
        .pid = pid, .pipe = ends[0], .deadline = clock_steady() + timeout, .done = done, .context = context};
    evutil_make_socket_nonblocking(ends[0]);
    process->readable = mem_check(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, process));
    event_add(process->readable, NULL);
    process->poll = timer_new(loop, on_poll, process);
    timer_set(process->poll, EXIT_POLL);
    return process;
}
