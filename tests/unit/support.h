/* The unit tests share these helpers. */
#pragma once

#include "api/manifest/manifest.h"
#include "clusters/capacity/model/snapshot.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* These are pod templates in YAML's flow style, with one container each. */
#define POD "{spec: {containers: [{name: main, image: i}]}}"
#define GPU_POD(count) \
    "{spec: {containers: [{name: main, image: i, resources: {limits: {nvidia.com/gpu: " #count "}}}]}}"

/* Returns a repeatable number from 0 to `bound` - 1. */
int draw(uint64_t *seed, int bound);
json_t *yaml(const char *format, ...) PRINTF(1, 2);
/* Reads a manifest with this kind, name and spec. Returns NULL if it is refused. */
struct job *read_job(struct findings *findings, const char *api_version, const char *kind, const char *name,
                     const char *spec);
struct job *valid_job(const char *api_version, const char *kind, const char *spec);

void assert_contains(const char *text, const char *part);
void assert_tree(const json_t *tree, const char *expected);
/* Returns a report with the namespace `default` and these classes. */
json_t *report_of(const char *classes);
