/* This runs in a job's pods to give them its code, as api/render/code.h describes. */
#include "api/render/code.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/code/tar.h"
#include "cli/terminal/command.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* The process that has unpacked leaves this file for the one that waits. It is empty, or says what went
 * wrong. */
#define OUTCOME_FILE ".muster-unpacked"
#define PATIENCE (60 * MINUTE)

struct code_source {
    char *const *paths; /* These files are left to read. With none, standard input is read. */
    int count;
    int fd;
    int64_t left; /* This many bytes of standard input are left. */
    char block[64 << 10];
};

static ssize_t read_files(void *context, const void **bytes)
{
    struct code_source *source = context;
    ssize_t length = 0;

    *bytes = source->block;
    while ((source->fd < 0 || !(length = read(source->fd, source->block, sizeof source->block))) &&
           source->count) {
        if (source->fd >= 0)
            close(source->fd);
        source->count--;
        if ((source->fd = open(*source->paths++, O_RDONLY | O_CLOEXEC)) < 0)
            return -1;
    }
    return length;
}

static ssize_t read_input(void *context, const void **bytes)
{
    struct code_source *source = context;
    ssize_t length =
        source->left ? read(STDIN_FILENO, source->block, (size_t)min64(source->left, sizeof source->block))
                     : 0;

    *bytes = source->block;
    source->left -= max64(length, 0);
    source->fd = length <= 0 && source->left ? -1 : source->fd;
    return length;
}

static int await(void)
{
    for (int64_t deadline = clock_steady() + PATIENCE; clock_steady() < deadline; usleep(100000)) {
        autofree char *outcome = file_read_text(OUTCOME_FILE, &(struct error){0});

        if (!outcome)
            continue;
        unlink(OUTCOME_FILE);
        return *outcome ? fail("%s", outcome) : EXIT_DONE;
    }
    return fail(
        "the gateway has not sent the job's code within an hour; `muster doctor` tells whether it may");
}

static int run(const struct invocation *invocation)
{
    const char *size = flag_value(invocation, "bytes");
    struct code_source source = {invocation->arguments + 1, invocation->argument_count - 1,
                                 size ? STDIN_FILENO : -1};
    struct error error = {""};

    if (size && !text_to_int(size, &source.left))
        return fail_usage(invocation, "--bytes takes a number");
    if (chdir(invocation->arguments[0]) != 0)
        return fail("cannot enter %s: %m", invocation->arguments[0]);
    if (flag_value(invocation, "await"))
        return await();
    /* A gateway that has restarted sends the code again, so two processes may be here at once. */
    flock(open(".", O_RDONLY | O_CLOEXEC), LOCK_EX);
    bool ok = tar_extract(&(struct tar_extraction){.source = size ? read_input : read_files,
                                                   .context = &source,
                                                   .compressed = true,
                                                   .for_anyone = true,
                                                   .most_bytes = LARGEST_CODE_TAR},
                          &error);
    /* If the input broke off, it will come again. */
    if (size && source.fd >= 0)
        ok = file_write_secret(OUTCOME_FILE, ok ? "" : error.text, &error) && ok;
    return ok ? EXIT_DONE : fail("%s", error.text);
}

const struct command command_unpack = {
    "unpack",
    "DIR [PART...]",
    "Unpack a job's code, as its pods' first container does",
    1,
    INT32_MAX,
    run,
    {
        {"bytes", 0, "N", "read that much from standard input, and tell the process that waits"},
        {"await", 0, "DIGEST", "only wait until that has been done"},
    }};
