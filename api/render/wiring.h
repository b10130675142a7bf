/* What frameworks build their pods and other children from. */
#pragma once

#include "api/render/render.h"
#include "base/crypto/crypto.h"

/* One pod under construction. */
struct wiring {
    const struct render *render;
    const struct job *job;
    int role, index;
    json_t *pod;
    bool only_replaces; /* A variable that the user has not set is left out. */
};

enum container_set {
    MAIN_CONTAINER,
    APP_CONTAINERS,
    EVERY_CONTAINER /* This includes init containers. */
};

bool wiring_is_role(const struct wiring *wiring, const char *name);
/* Returns what tells the pods of one role or group from all others, as JobSet works it out. */
struct digest wiring_group_key(const struct wiring *wiring);
json_t *wiring_main_container(const struct wiring *wiring);
/* Sets a variable, in place of the user's own of that name. */
void wiring_env(const struct wiring *wiring, enum container_set set, const char *name, const char *format,
                ...) PRINTF(4, 5);
/* Sets a variable from a whole entry, whose reference it takes. */
void wiring_env_entry(const struct wiring *wiring, enum container_set set, json_t *entry);
/* Sets such an entry in one container. */
void wiring_set_variable(json_t *container, json_t *entry);
/* Sets a variable of a container unless the user has. */
void wiring_offer(json_t *container, const char *name, const char *value);
/* Sets a variable of the main container unless the user has. */
void wiring_env_default(const struct wiring *wiring, const char *name, const char *value);
/* Takes the references to `source`, the volume's fields but its name, and to `mount`, the mount's. */
void wiring_volume(const struct wiring *wiring, enum container_set set, const char *name, json_t *source,
                   json_t *mount);
/* Mounts the job's key pair in the main container, as id_rsa, id_rsa.pub and authorized_keys. `folder` may be
 * NULL, for root's. */
void wiring_ssh_keys(const struct wiring *wiring, const char *volume, const char *folder);
/* Adds a container's command and arguments to `line`, with spaces. */
void wiring_add_command_line(const json_t *container, struct text *line);
/* Declares a port, unless the container already has that name or number. */
void wiring_port(json_t *container, const char *name, int port);
/* Adds an init container that asks for no more than the main one, and so leaves the pod's demand as it is. */
json_t *wiring_helper(const struct wiring *wiring, const char *name, const char *image, const char *script);
/* Holds the pod back until `host` resolves, if the operator has an image for that. */
void wiring_wait_for(const struct wiring *wiring, const char *host);

/* Returns the size of the role of this name, or 0 if the job has none. */
int wiring_size(const struct render *render, const char *role);
int wiring_total(const struct render *render);
int wiring_role_port(const struct job *job, const char *role);

/* Gives a child the labels and annotations that a user wrote for it, but for Muster's own. */
void wiring_decorate(json_t *child, const json_t *metadata);
/* A role or an index of -1 stands for any. */
json_t *wiring_headless_service(const struct render *render, const char *name, int role, int index,
                                bool publish_unready);
/* A headless Service for each pod, of the pod's own name. */
void wiring_add_pod_services(const struct render *render, json_t *children);
/* One headless Service of the job's name, under which pods are <hostname>.<job>. */
void wiring_add_job_service(const struct render *render, json_t *children, bool publish_unready);
/* Ends in part of the job's UID. The operator may not read Secrets, so the name itself must tell whose it is.
 */
char *wiring_ssh_secret_name(const struct render *render);
/* `data` holds the entries besides the key pair, as text. Takes its reference. */
void wiring_add_ssh_secret(const struct render *render, json_t *children, json_t *data);
#define SSH_PRIVATE_KEY "ssh-privatekey"
#define SSH_PUBLIC_KEY "ssh-publickey"
