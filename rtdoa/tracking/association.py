"""Optimal assignment. There are few sources and fewer conflicts, so a search beats importing SciPy's solver."""

from functools import cache

Costs = list[dict[int, float]]  # for each detection, the tracks that it could belong to


def assign(costs: Costs, unassigned: float) -> list[int | None]:
    """Each detection's track, at the least cost in all. One that gets none costs `unassigned`."""
    cheapest = [min(row, key=row.__getitem__) if row else None for row in costs]
    taken = [track for track in cheapest if track is not None]
    if len(set(taken)) == len(taken):
        return cheapest
    wanted_later = [frozenset().union(*costs[index + 1 :]) for index in range(len(costs))]

    @cache
    def best(index: int, used: frozenset[int]) -> tuple[float, tuple[int | None, ...]]:
        if index == len(costs):
            return 0.0, ()
        options = []
        for track, cost in [*costs[index].items(), (None, unassigned)]:
            if track not in used:
                rest, tracks = best(index + 1, wanted_later[index] & (used | {track}))
                options.append((cost + rest, (track, *tracks)))
        return min(options, key=lambda option: option[0])

    return list(best(0, frozenset())[1])
