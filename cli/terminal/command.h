/* This folder has what every command shares: its flags, its help and its printing.
 *
 * This describes a command, and one invocation of it. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

/* The last two are used only with --detailed-exit-code. */
enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_CANCELLED, EXIT_UNKNOWN };

struct flag {
    const char *name;
    char letter;
    const char *argument; /* A switch has no argument. */
    const char *help;
    bool required;
};

#define OUTPUT_FLAG                         \
    {                                       \
        "output", 'o', "json", "print JSON" \
    }
#define NAMESPACE_FLAG                          \
    {                                           \
        "namespace", 'n', "NS", "the namespace" \
    }
#define FILE_FLAG                                                                            \
    {                                                                                        \
        "file", 'f', "F", "a file, a folder, or - for standard input; may be repeated", true \
    }

struct invocation {
    const struct command *command;
    char **arguments;
    int argument_count;
    int own_count;  /* This many of the arguments come before any --. */
    json_t *values; /* For each flag, this has a list of what was given. */
};

struct command {
    const char *name; /* A name may be two words. */
    const char *arguments, *summary;
    int fewest, most;
    int (*run)(const struct invocation *invocation);
    struct flag flags[20]; /* The flags end at the first that has no name. */
};

/* Parses `argv`, whose first word is the last of the command's name, and runs the command. */
int command_run(const struct command *command, int argc, char **argv);
/* Returns the last value given, "" for a switch, or NULL. */
const char *flag_value(const struct invocation *invocation, const char *name);
json_t *flag_values(const struct invocation *invocation, const char *name);
bool wants_json(const struct invocation *invocation);

#define LOG_FORMAT_FLAG                                                             \
    {                                                                               \
        "log-format", 0, "json|text", "text on a terminal, and else json, if unset" \
    }
void choose_log_format(const struct invocation *invocation);

/* These print to standard error and return the exit status. */
int fail(const char *format, ...) PRINTF(1, 2);
int fail_usage(const struct invocation *invocation, const char *format, ...) PRINTF(2, 3);
