"""The control planes of these tests are tuned to spare CPU time. Those of the benchmarks keep their defaults."""
import os

# The Go programs collect garbage a quarter as often as by default, and take more memory for it.
os.environ.setdefault("GOGC", "400")
# A test may kill etcd, but never its machine, so what etcd has written is not lost.
os.environ.setdefault("ETCD_UNSAFE_NO_FSYNC", "true")
