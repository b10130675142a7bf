/* Kubeflow Trainer's TrainJob, which fills in a runtime: the template of a JobSet, and a policy for its pods.
 */
#pragma once

#include "api/kinds/common/reader.h"

/* The container that trains, and the replicated job that an MPI launcher runs its processes on. */
#define TRAINER_NODE "node"
/* The policy mpi adds these volumes. */
#define TRAINER_KEYS_VOLUME "mpi-ssh-auth"
#define TRAINER_HOSTFILE_VOLUME "mpi-hostfile"

/* trainer_read.c */
void trainer_read(struct reader *reader);
/* Checks the JobSet in a runtime's spec, the rest of which has passed the schema. */
void trainer_check_runtime(const json_t *spec, struct findings *findings);
