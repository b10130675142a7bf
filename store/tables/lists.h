/* The lists of jobs and of objects share this. */
#pragma once

#include "store/engine/call.h"

/* Sets `namespace` and `visible`, and `scope` to the namespaces that both allow. This runs on the loop. */
void lists_set_scope(struct store_call *call, const char *namespace, const struct string_list *visible);
/* Sets `namespaces` to the scope, or without one to all namespaces that jobs have. This runs on the
 * worker. */
void lists_find_namespaces(struct store_call *call);
