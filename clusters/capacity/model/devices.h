/* This turns dynamic resource allocation into amounts. Each way in which claims ask for devices, a class with
 * some selectors, is an ask. An ask gets a resource under RESOURCE_CLAIMED, of which a node has as many as it
 * has devices that match. */
#pragma once

#include "api/kube/resources.h"

/* Adds to `asks`, by resource, {class, expressions} for each request of a claim's `spec.devices` whose class
 * exists. `classes` has each DeviceClass's spec by name. */
void devices_ask(json_t *asks, const json_t *classes, const json_t *claim);
/* Adds an ask for each class with no selectors, so that a claim which is yet to be made can be weighed. */
void devices_ask_for_classes(json_t *asks, const json_t *classes);

/* Weighs ResourceSlices' specs, by name, against the asks. Each ask gains `accelerator` if it is for one,
 * `most` for the most that a node has, `unproven` if counting cannot tell whether it is met, and `remote` if
 * it is met off any node. Returns {nodes: {NAME: {allocatable, labels, extended}}, devices:
 * {"DRIVER/POOL/DEVICE": {node, takes: [RESOURCE]}}}. `extended` has the resources by which a container can
 * ask for a node's devices. */
json_t *devices_survey(json_t *asks, const json_t *slices);

/* Returns what a claim comes to, in the form of a namespace's `device_claims`. */
json_t *devices_describe_claim(const json_t *asks, const json_t *claim);
