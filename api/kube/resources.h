/* Amounts by resource name, in thousandths. An amount of 0 is kept, since it blocks a default. */
#pragma once

#include "api/kube/quantity.h"
#include "base/json/tree.h"

struct amount {
    const char *name;
    int64_t value;
};

struct resources {
    struct amount *items;
    size_t count;
};
#define resources_auto CLEANUP(resources_clear) struct resources

bool resources_has(const struct resources *resources, const char *name);
int64_t resources_get(const struct resources *resources, const char *name);
void resources_set(struct resources *resources, const char *name, int64_t value);
/* `times` may be negative. */
void resources_add(struct resources *sum, const struct resources *other, int64_t times);
void resources_raise_to(struct resources *resources, const struct resources *other);
/* Takes from `defaults` what is missing. */
void resources_default(struct resources *resources, const struct resources *defaults);
bool resources_equal(const struct resources *a, const struct resources *b);
void resources_clear(struct resources *resources);

/* Sets the entries of a Kubernetes resource list. */
void resources_read(struct resources *resources, const json_t *list);
json_t *resources_to_json(const struct resources *resources);

/* Devices that a claim can have go under this prefix and their class's name. They are counted only in a fit,
 * beside any accelerator that they are. */
#define RESOURCE_CLAIMED "claimed:"
/* A device such as nvidia.com/gpu: whole units, never overcommitted. */
bool resource_is_extended(const char *name);
/* Accelerators are known by name. This adds to the names, and must come before any thread starts. It takes
 * NULL, and borrows the list. */
void resources_know_accelerators(const json_t *names);
bool resource_is_accelerator(const char *name);
/* The accelerator that this is a slice or a share of, or else `name` itself. NULL if it is no accelerator. */
const char *resource_whole(const char *name);
/* A slice counts as the part of an accelerator that it is where its name tells that, and else as one. */
int64_t resources_accelerators(const struct resources *resources);
/* Returns the accelerators in an amount of one resource. */
int64_t resource_accelerators(const char *name, int64_t value);
/* Returns what `times` these come to under a limit on `name`. A limit on an accelerator covers its slices and
 * shares. */
int64_t resources_counted(const struct resources *resources, const char *name, int64_t times);
/* Formats an amount for a message. Part of an accelerator is a decimal, and not a quantity in thousandths. */
struct quantity_text resource_format(const char *name, int64_t value);
/* For messages: "4 GPUs", "500m cpu", "2 google.com/tpu". */
char *resource_describe(const char *name, int64_t value);
