"""Tests that run side by side never get one port."""
from concurrent.futures import ThreadPoolExecutor

from harness import free_port


def test_a_port_that_is_not_bound_yet_is_not_given_again():
    with ThreadPoolExecutor(4) as pool:
        ports = list(pool.map(lambda _: free_port(), range(250)))
    assert len(set(ports)) == 250
