/* The dashboard's files. They hold no data, so they need no token. */
#pragma once

#include "gateway/server/server.h"

extern const struct frontend web_frontend;
