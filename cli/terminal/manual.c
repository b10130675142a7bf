#include "cli/terminal/manual.h"
#include "cli/terminal/output.h"

static void print_roff(const char *text)
{
    for (; *text; text++)
        if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text);
    putchar('\n');
}

int manual_print(const struct command *const *commands)
{
    puts(".TH MUSTER 1 \"2026-12-25\" \"Muster " MUSTER_VERSION
         "\"\n.SH NAME\nmuster \\- run training jobs across Kubernetes clusters\n.SH SYNOPSIS\n.B muster\n.I "
         "COMMAND\n[flags]\n.SH COMMANDS");
    for (const struct command *const *each = commands; *each; each++) {
        const struct command *command = *each;

        print_roff(FORMAT(".SS %s%s%s", command->name, *command->arguments ? " " : "", command->arguments));
        print_roff(FORMAT("%s.", command->summary));
        for (const struct flag *flag = command->flags; flag->name; flag++) {
            print_roff(FORMAT(".TP\n.B %s--%s%s%s", flag->letter ? FORMAT("-%c, ", flag->letter) : "",
                              flag->name, flag->argument ? " " : "", text_or(flag->argument, "")));
            print_roff(flag->help);
        }
    }
    puts(".SH ENVIRONMENT\n.TP\n.B MUSTER_SERVER\nthe gateway's URL\n.TP\n.B MUSTER_TOKEN\na bearer "
         "token\n.TP\n.B MUSTER_CA\na file of certificates to trust\n"
         ".SH FILES\n.TP\n.I $XDG_CONFIG_HOME/muster/config.yaml\nserver, token and ca, for each variable "
         "that is unset\n.SH EXIT STATUS\n0 if done, 1 if refused or failed, and 2 for wrong usage.");
    return EXIT_DONE;
}

static void print_bash(const struct command *const *commands)
{
    puts("_muster() {\n    local typed=\"${COMP_WORDS[*]:1:COMP_CWORD-1} \" word=${COMP_WORDS[COMP_CWORD]} "
         "choices=\n    case $typed in");
    for (const struct command *const *each = commands; *each; each++) {
        printf("    '%s '*) [[ $word != -* ]] || choices='--help", (*each)->name);
        for (const struct flag *flag = (*each)->flags; flag->name; flag++)
            printf(" --%s", flag->name);
        puts("' ;;");
    }
    puts("    *)\n        local name");
    printf("        for name in");
    for (const struct command *const *each = commands; *each; each++)
        printf(" '%s'", (*each)->name);
    puts("; do\n            [[ $name == \"${typed# }\"* ]] || continue\n            name=${name#\"${typed# "
         "}\"}\n            choices+=\" ${name%% *}\"\n        done\n        ;;\n    esac\n"
         "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\ncomplete -o default -F _muster muster");
}

static void print_fish(const struct command *const *commands)
{
    for (const struct command *const *each = commands; *each; each++) {
        const char *name = (*each)->name, *second = strchr(name, ' ');
        const char *first = FORMAT("%.*s", (int)strcspn(name, " "), name);

        printf("complete -c muster -f -n __fish_use_subcommand -a %s\n", first);
        if (second)
            printf("complete -c muster -f -n '__fish_seen_subcommand_from %s; and test (count (commandline "
                   "-opc)) = 2' -a%s\n",
                   first, second);
        for (const struct flag *flag = (*each)->flags; flag->name; flag++)
            printf("complete -c muster -n '__fish_seen_subcommand_from %s%s' -l %s%s\n", first,
                   second ? FORMAT("; and __fish_seen_subcommand_from%s", second) : "", flag->name,
                   flag->argument ? " -r" : "");
    }
}

int manual_print_completion(const struct command *const *commands, const struct invocation *invocation)
{
    const char *shell = invocation->arguments[0];

    if (text_equal(shell, "zsh"))
        puts("autoload -U +X bashcompinit && bashcompinit");
    if (text_equal(shell, "zsh") || text_equal(shell, "bash"))
        print_bash(commands);
    else if (text_equal(shell, "fish"))
        print_fish(commands);
    else
        return fail_usage(invocation, "expected bash, zsh or fish, not \"%s\"", shell);
    return EXIT_DONE;
}
