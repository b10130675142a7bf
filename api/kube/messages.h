/* The few facts that other programs give only in words. No other file reads meaning out of a message, so
 * these are all that a new version of those programs can silently break. Each takes NULL. */
#pragma once

#include "base/json/string_list.h"

/* The API server answers 403 both for a full quota and for any other refusal by an admission plugin. */
bool message_is_of_quota(const char *message);
/* The API server answers 400 both for a malformed object and for a webhook's refusal that has no code of its
 * own. */
bool message_is_of_webhook(const char *message);
/* A refusal by Pod Security admission is a 403 like any other. */
bool message_is_of_pod_security(const char *message);
/* A kubelet gives the reason Evicted both when it runs short and when a pod passes its own storage limit. */
bool message_is_of_own_limit(const char *message);
/* A kubelet gives the reason ErrImagePull whether a registry is out of reach, has no such image, or does not
 * exist or refuses it. */
bool message_is_of_absent_image(const char *message);
bool message_is_of_denied_image(const char *message);
/* GKE's API answers 400 to a request for an Autopilot cluster's node pools. */
bool message_is_of_autopilot(const char *message);
/* Adds the zones that GKE's autoscaler names in a FailedScaleUp event. */
void message_read_failed_zones(const char *message, struct string_list *zones);
