/* The operator and its installation share the flag --serve. */
#pragma once

#include "cli/terminal/command.h"

struct kind;
#define SERVE_FLAG                                                                         \
    {                                                                                      \
        "serve", 0, "KIND,...",                                                            \
            "kinds for the operator to reconcile itself, such as pytorchjobs.kubeflow.org" \
    }
/* Puts the kinds that --serve names in a new array. A failure is printed. */
bool served_kinds(const struct invocation *invocation, const struct kind ***served, size_t *count);
