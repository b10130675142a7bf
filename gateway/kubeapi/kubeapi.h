/* The part of Kubernetes's API that kubectl and client libraries need for jobs. It is a layer over the code
 * of /v1: it turns requests into theirs, and their replies into objects and Status. */
#pragma once

#include "gateway/http/request.h"

/* Serves the request if its path is Kubernetes's. */
bool kubeapi_take(struct request *request);
