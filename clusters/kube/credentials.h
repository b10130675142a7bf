/* This keeps a kubeconfig's token or certificate fresh, since token files rotate and plugins' answers
 * expire. */
#pragma once

#include "base/loop/loop.h"
#include "clusters/kube/kubeconfig.h"

struct credentials;

enum credentials_state { CREDENTIALS_READY, CREDENTIALS_PENDING, CREDENTIALS_FAILED };

/* New credentials are written into `config`, and `changed` is called when a pending plugin has ended. */
struct credentials *credentials_create(struct event_base *loop, struct kubeconfig *config,
                                       void (*changed)(void *context), void *context);
void credentials_destroy(struct credentials *credentials);
/* Call this before each request. */
enum credentials_state credentials_prepare(struct credentials *credentials, struct error *error);
/* Call this after a 401. It returns whether asking again could give other credentials. */
bool credentials_reject(struct credentials *credentials);
