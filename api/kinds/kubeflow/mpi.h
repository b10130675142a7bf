/* What the two ways of running MPI share: over `kubectl exec` (mpi_exec.c) and over SSH (mpi_ssh.c). */
#pragma once

#include "api/kinds/kubeflow/kubeflow.h"

#define MPI_FOLDER "/etc/mpi"
#define MPI_HOSTFILE MPI_FOLDER "/hostfile"
#define MPI_WHY_FIXED                                                                                       \
    "mpirun reads its hosts once, and only Worker can change, when the launcher uses discover_hosts.sh or " \
    "the job has the annotation muster.dev/elastic: \"true\""

void mpi_read(struct reader *reader, const struct kubeflow_shape *shape, bool wait_for_workers);
bool mpi_serves(const struct job *job, int role);
void mpi_check(const struct job *job, struct findings *findings);
int mpi_slots(const struct job *job);
/* "OpenMPI", "Intel" or "MPICH". */
const char *mpi_implementation(const struct job *job);
bool mpi_launcher_works(const struct job *job);

/* Adds the ConfigMap with the host file and discover_hosts.sh, and returns its data. Hosts are pod names
 * followed by `domain`; `slots_in_discovery` adds ":<slots>" to the discovered ones. */
json_t *mpi_add_config(const struct render *render, json_t *children, const char *domain,
                       bool slots_in_discovery);
void mpi_mount_config(const struct wiring *wiring);
/* Gives a worker with no command this one, and keeps a launcher that does no work off the GPUs. */
void mpi_wire_common(const struct wiring *wiring, const char *command, const char *argument);
