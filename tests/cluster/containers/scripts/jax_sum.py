"""Joins its peers with no arguments, and sums their ranks."""
import jax
from jax.experimental import multihost_utils

jax.distributed.initialize()
ranks = multihost_utils.process_allgather(jax.process_index() + 1)
print(f"process {jax.process_index()} of {jax.process_count()}: the sum is {ranks.sum()}", flush=True)
