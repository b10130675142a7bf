/* The part of Kubernetes's API that kubectl and client libraries need for jobs and queues. */
#pragma once

#include "gateway/server/server.h"

extern const struct frontend kubeapi_frontend;
