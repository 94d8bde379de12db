"""The improved particle swarm of the PCA-IPSO-DNN baseline."""

from collections.abc import Callable

import numpy as np

from qcd.layout import Floats

_PARTICLES, _ROUNDS = 20, 40


def minimise(cost: Callable[[Floats], float], size: int, reach: float, seed: int) -> Floats:
    """The best point found, by particles that start within `reach` of zero.

    The improvements on a plain swarm: inertia falls, and the pull moves from each particle's own best
    point to the swarm's.
    """
    random = np.random.default_rng(seed)
    places = random.uniform(-reach, reach, (_PARTICLES, size))
    speeds = np.zeros_like(places)
    best, best_costs = places.copy(), np.array([cost(place) for place in places])
    for elapsed in np.linspace(0, 1, _ROUNDS):
        own = (2.5 - 2 * elapsed) * random.random(places.shape) * (best - places)
        shared = (0.5 + 2 * elapsed) * random.random(places.shape) * (best[best_costs.argmin()] - places)
        speeds = ((0.9 - 0.5 * elapsed**2) * speeds + own + shared).clip(-reach / 3, reach / 3)
        places = places + speeds
        costs = np.array([cost(place) for place in places])
        better = costs < best_costs
        best[better], best_costs[better] = places[better], costs[better]
    return np.asarray(best[best_costs.argmin()])
