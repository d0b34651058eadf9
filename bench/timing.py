"""Times calls against each other on a machine that may be noisy."""

import gc
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

Call = Callable[[], object]
Clock = Callable[[], float]


@dataclass
class Method:
    rounds: int
    seconds_a_turn: float
    threads: Sequence[int]


def seconds_for(call: Call, repeats: int = 1, clock: Clock = perf_counter) -> float:
    start = clock()
    for _ in range(repeats):
        call()
    return (clock() - start) / repeats


def repeats_for(call: Call, seconds: float) -> int:
    """How many calls last that long. Finding out is the warm-up."""
    call()
    repeats = 1
    while seconds_for(call, repeats) * repeats < seconds:
        repeats *= 2
    return repeats


@dataclass
class Times:
    """Each call's time in each round."""

    rounds: dict[str, list[float]]

    def median(self, name: str) -> float:
        return statistics.median(self.rounds[name])

    def ratios(self, slower: str, faster: str) -> list[float]:
        return sorted(a / b for a, b in zip(self.rounds[slower], self.rounds[faster], strict=True))

    def ratio(self, slower: str, faster: str) -> float:
        """The median over rounds, so that a slow spell of the machine cancels."""
        return statistics.median(self.ratios(slower, faster))

    def ratio_and_spread(self, key: str, slower: str, faster: str) -> dict[str, Any]:
        """The spread is the range of five rounds' ratios.

        Each five more rounds drop a ratio at both ends, or a longer run would only widen it.
        """
        ratios = self.ratios(slower, faster)
        dropped = (len(ratios) - 1) // 5
        return {
            f"{key}_ratio": self.ratio(slower, faster),
            f"{key}_spread": [ratios[dropped], ratios[-1 - dropped]],
        }


def is_tie(spread: Sequence[float]) -> bool:
    return spread[0] <= 1 <= spread[1]


def alternate(
    calls: Mapping[str, Call], rounds: int, seconds_a_turn: float, clock: Clock = perf_counter
) -> Times:
    repeats = {name: repeats_for(call, seconds_a_turn) for name, call in calls.items()}
    times: dict[str, list[float]] = {name: [] for name in calls}
    gc.disable()
    try:
        for _ in range(rounds):
            for name, call in calls.items():
                times[name].append(seconds_for(call, repeats[name], clock))
    finally:
        gc.enable()
    return Times(times)
