"""How memory for keys is shared when it is short."""

import numpy as np

from wpm_ros.tracing.world.precision import common_limit

WANTED, COSTS = np.array([3, 50, 1000]), np.array([10**6, 1, 10])


def test_nothing_is_limited_while_all_fits():
    assert common_limit(WANTED, COSTS, least=8, most=4096, budget=10_000) == 4096


def test_only_the_greediest_goes_without():
    """A limit of 103 costs 42 + 950 of the budget, and 104 would exceed it."""
    assert 50 <= common_limit(WANTED, COSTS, least=8, most=4096, budget=1000) <= 103


def test_the_guaranteed_share_needs_no_budget():
    assert common_limit(WANTED, COSTS, least=8, most=4096, budget=0) == 8
