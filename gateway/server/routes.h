/* Routing by a table, for an API whose paths have one variable part at most. */
#pragma once

#include "gateway/server/request.h"

typedef void route_handler(struct request *request);

/* The fields that most routes leave out come last. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct route {
    const char *method, *pattern; /* A * in the pattern stands for one part of the path. */
    route_handler *handle;
    enum access access;
    const char *parameters; /* These are the query's parameters, each followed by a space. */
    enum body_cost cost;
};

bool routes_have(const struct route *routes, size_t count, const char *path);
/* Checks the caller's role and the query's parameters, and calls the handler. */
void routes_serve(const struct route *routes, size_t count, struct request *request);
