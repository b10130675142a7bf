/* This evaluates the part of CEL that device selectors commonly use: &&, || and !, comparisons and `in`, a
 * device's driver, attributes and capacity, quantities, and the plain tests on strings. */
#pragma once

#include "base/json/tree.h"

/* These are in such an order that `&&` takes the least. */
enum selection { SELECTS_NOT, SELECTS_PERHAPS, SELECTS };

/* `device` is as in a ResourceSlice. */
enum selection device_selector_test(const char *expression, const char *driver, const json_t *device);
