#include "cli/terminal/command.h"

#include "base/telemetry/log.h"
#include "cli/terminal/output.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

int fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    print_line(stderr, "muster: %s", message);
    return EXIT_FAILED;
}

int fail_usage(const struct invocation *invocation, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    fail("%s; see `muster %s --help`", message, invocation->command->name);
    return EXIT_USAGE;
}

json_t *flag_values(const struct invocation *invocation, const char *name)
{
    return tree_get(invocation->values, name);
}

const char *flag_value(const struct invocation *invocation, const char *name)
{
    const json_t *values = flag_values(invocation, name);

    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

bool wants_json(const struct invocation *invocation)
{
    return text_equal(flag_value(invocation, "output"), "json");
}

void choose_log_format(const struct invocation *invocation)
{
    if (text_equal(text_or(flag_value(invocation, "log-format"), isatty(STDERR_FILENO) ? "text" : "json"),
                   "json"))
        log_use_json();
}

static void print_help(const struct command *command)
{
    table_auto table = {0};

    printf("Usage: muster %s %s\n\n%s.\n\n", command->name, command->arguments, command->summary);
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        table_cell(&table, "  %c%c%c --%s %s", flag->letter ? '-' : ' ', flag->letter ? flag->letter : ' ',
                   flag->letter ? ',' : ' ', flag->name, text_or(flag->argument, ""));
        table_cell(&table, "%s", flag->help);
        table_end_row(&table);
    }
    table_print(&table);
}

static int check_invocation(const struct invocation *invocation)
{
    const struct command *command = invocation->command;

    if (invocation->argument_count < command->fewest)
        return fail_usage(invocation, "expected %s", command->arguments);
    if (invocation->argument_count > command->most)
        return fail_usage(invocation, "unexpected argument \"%s\"", invocation->arguments[command->most]);
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        const char *value = flag_value(invocation, flag->name);

        if (flag->required && !value)
            return fail_usage(invocation, "--%s is required", flag->name);
        if (value && (text_equal(flag->name, "output") || text_equal(flag->name, "log-format")) &&
            !strstr(FORMAT("|%s|", flag->argument), FORMAT("|%s|", value)))
            return fail_usage(invocation, "--%s takes %s", flag->name, flag->argument);
    }
    return EXIT_DONE;
}

int command_run(const struct command *command, int argc, char **argv)
{
    enum { FIRST_FLAG = 256 };
    struct option options[ARRAY_LEN(command->flags) + 2] = {{"help", no_argument, NULL, 'h'}};
    json_auto_t *values = json_object();
    struct invocation invocation = {.command = command, .values = values};
    text_auto letters = {0};
    int count = 0;

    text_printf(&letters, ":h");
    for (const struct flag *flag = command->flags; flag->name; flag++, count++) {
        options[count + 1] = (struct option){.name = flag->name,
                                             .has_arg = flag->argument ? required_argument : no_argument,

                                             .val = FIRST_FLAG + count};
        if (flag->letter)
            text_printf(&letters, "%c%s", flag->letter, flag->argument ? ":" : "");
    }
    int end = 1;
    while (end < argc && !text_equal(argv[end], "--"))
        end++;
    for (int found; (found = getopt_long(argc, argv, letters.data, options, NULL)) != -1;) {
        if (found == 'h') {
            print_help(command);
            return EXIT_DONE;
        }
        if (found == '?' || found == ':')
            return fail_usage(&invocation, found == '?' ? "unknown flag %s" : "%s needs a value",
                              argv[optind - 1]);
        for (int i = 0; i < count; i++)
            if (found == FIRST_FLAG + i || found == command->flags[i].letter)
                json_array_append_new(tree_array(values, command->flags[i].name),
                                      json_string_nocheck(command->flags[i].argument ? optarg : ""));
    }
    invocation.arguments = argv + optind;
    invocation.argument_count = argc - optind;
    invocation.own_count = max_int(invocation.argument_count - max_int(argc - end - 1, 0), 0);
    int status = check_invocation(&invocation);
    return status == EXIT_DONE ? command->run(&invocation) : status;
}
