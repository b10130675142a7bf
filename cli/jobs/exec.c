#include "cli/client/session.h"
#include "cli/jobs/jobs.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

struct shell {
    struct session session; /* The session comes first, so that a pointer to it is one to the shell. */
    struct event *input;    /* This is NULL if there is no input, or no more. */
    bool can_poll, terminal;
    struct termios settings;
    bool output_failed;
};

static void await_input(struct session *session)
{
    struct shell *shell = (struct shell *)session;

    if (shell->input && !session->full)
        event_add(shell->input, shell->can_poll ? NULL : &(struct timeval){0});
}

static void on_input(evutil_socket_t fd, short what, void *context)
{
    struct shell *shell = context;
    char bytes[32 << 10];
    ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);

    if (length > 0) {
        session_write(&shell->session, CHANNEL_INPUT, bytes, (size_t)length);
        await_input(&shell->session);
        return;
    }
    event_free(shell->input);
    shell->input = NULL;
    session_end_input(&shell->session);
}

static void send_size(evutil_socket_t signal, short what, void *session)
{
    struct winsize size;

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    const char *message = FORMAT("{\"Width\":%d,\"Height\":%d}", size.ws_col, size.ws_row);
    session_write(session, CHANNEL_SIZE, message, strlen(message));
}

static void on_opened(struct session *session)
{
    struct shell *shell = (struct shell *)session;
    struct termios raw = shell->settings;

    await_input(session);
    if (!shell->terminal)
        return;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    send_size(0, 0, session);
}

static void on_received(struct session *session, int channel, const char *bytes, size_t length)
{
    FILE *stream = channel == CHANNEL_ERRORS ? stderr : stdout;

    ((struct shell *)session)->output_failed |=
        fwrite(bytes, 1, length, stream) != length || fflush(stream) != 0;
}

static void on_told_to_stop(evutil_socket_t signal, short what, void *shell)
{
    ((struct shell *)shell)->output_failed = true;
}

/* A file is always ready, and so cannot be waited on. */
static bool can_poll_input(void)
{
    int poller = epoll_create1(EPOLL_CLOEXEC);
    bool can = epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN}) == 0;

    close(poller);
    return can;
}

static int run(const struct invocation *invocation)
{
    client_auto client = {0};
    struct shell shell = {{&client, on_opened, on_received, await_input}, .can_poll = can_poll_input()};
    bool input = flag_value(invocation, "stdin") != NULL;

    if (invocation->own_count == 0)
        return fail_usage(invocation, "expected JOB before the --");
    shell.terminal = flag_value(invocation, "tty") && input && tcgetattr(STDIN_FILENO, &shell.settings) == 0;
    if (flag_value(invocation, "tty") && !shell.terminal)
        fail("warning: -t needs -i and a terminal, so the command gets none");
    json_auto_t *job = client_open(&client) ? client_find_job(&client, invocation) : NULL;
    if (!job)
        return EXIT_FAILED;
    autofree char *route =
        session_exec_route(invocation->arguments + 1, invocation->argument_count - 1, input, shell.terminal);
    struct event *signals[] = {evsignal_new(client.loop, SIGWINCH, send_size, &shell),
                               evsignal_new(client.loop, SIGTERM, on_told_to_stop, &shell)};
    for (size_t i = 0; i < ARRAY_LEN(signals) && shell.terminal; i++)
        event_add(signals[i], NULL);
    shell.input = input ? event_new(client.loop, shell.can_poll ? STDIN_FILENO : -1,
                                    shell.can_poll ? EV_READ : 0, on_input, &shell)
                        : NULL;
    session_start(&shell.session, invocation, job, route);
    while (session_step(&shell.session) && !shell.output_failed)
        ;
    if (shell.terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &shell.settings);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        event_free(signals[i]);
    if (shell.input)
        event_free(shell.input);
    int status = shell.output_failed ? EXIT_FAILED : session_exit_status(&shell.session);
    session_clear(&shell.session);
    return status;
}

const struct command command_exec = {"exec",
                                     "JOB -- CMD...",
                                     "Run a command in one of a job's pods, and exit as it does",
                                     2,
                                     ANY_NUMBER,
                                     run,
                                     {
                                         {"stdin", 'i', NULL, "pass on standard input"},
                                         {"tty", 't', NULL, "give it a terminal"},
                                         POD_FLAGS,
                                         CONTAINER_FLAG,
                                         NAMESPACE_FLAG,
                                     }};
