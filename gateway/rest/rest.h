/* The REST API, which api/openapi.yaml describes. It owns every path that no other API has. */
#pragma once

#include "gateway/server/server.h"

extern const struct frontend rest_frontend;
