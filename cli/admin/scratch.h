/* A scratch folder is removed with all that is in it however this process ends, unless its container ends
 * too. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct scratch {
    char *path;
    pid_t cleaner;
    int lifeline;
};

/* This forks, so call it before there are threads or locks. */
bool scratch_make(struct scratch *scratch, const char *parent, struct error *error);
void scratch_remove(struct scratch *scratch);
