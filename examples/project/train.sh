#!/usr/bin/env bash
# Stands in for a training script. It has a typo, for `make demo` to find.
set -eu
echo "rank $RANK of $PET_NNODES has a token of ${#HUB_TOKEN} characters"
[ "$RANK" = 0 ] || ecoh "training"
sleep 300 &
trap exit TERM
wait
