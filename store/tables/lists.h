/* What the lists of jobs and of objects share. */
#pragma once

#include "store/engine/call.h"

/* On the loop: sets `namespace` and `visible`, and `scope` to the namespaces that both allow. */
void lists_set_scope(struct call *call, const char *namespace, const struct string_list *visible);
/* On the worker: sets `namespaces` to that scope, or with none to all that jobs have. */
void lists_find_namespaces(struct call *call);
