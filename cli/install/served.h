/* The flag --serve, which the operator and its installation share. */
#pragma once

#include "cli/terminal/command.h"

struct kind;
#define SERVE_FLAG                                                                         \
    {                                                                                      \
        "serve", 0, "KIND,...",                                                            \
            "kinds for the operator to reconcile itself, such as pytorchjobs.kubeflow.org" \
    }
/* The kinds that --serve names, in a new array. Returns false after printing why not. */
bool served_kinds(const struct invocation *invocation, const struct kind ***served, size_t *count);
