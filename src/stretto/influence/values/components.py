"""components.csv: what moves each process besides its edges."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from stretto.models.graph import Floats
from stretto.models.values import ValueData
from stretto.models.values.components import UNUSED, baseline, cycle_share
from stretto.samplers.core.slice_sampler import Point
from stretto.samplers.var import MeasurementsStep

from ..draws import Draws, carried_on
from .problem import ValueProblem

COLUMNS = ["process", "component", "document", "time", "period", "size", "share"]
_STATES, _APART = 16, 4  # So many are looked at, so many draws apart.
_HEAVY = 6.0  # Fewer degrees of freedom than these are called heavy tails.
_PLAIN = 4.0  # A trend is listed if it lies so many posterior standard deviations from 0.
_DRIVEN = 0.05  # A hidden driver is listed if it makes up this share of a process's surprises.
_FADED = 0.1  # A long memory is no walk if its half-life is under this share of the rows.
_MOST_GLITCHES = 20  # that are listed for one process


def components_table(problem: ValueProblem, draws: Draws) -> pd.DataFrame:
    """A row for each component that most of the draws' states hold."""
    found = list(_components(draws)) if isinstance(draws.step, MeasurementsStep) else []
    table = pd.DataFrame(found, columns=["process", "component", "row", *COLUMNS[4:]])
    table = table[table["share"] > 0.5].sort_values("process", kind="stable", ignore_index=True)
    timed = table["row"].notna()
    document, bin, _ = (part[table["row"].fillna(0).to_numpy(int)] for part in problem.rows)
    return table.astype(dict.fromkeys(COLUMNS[4:], float)).assign(
        process=problem.processes[table["process"].to_numpy(int)],
        document=pd.Series(problem.events.documents.astype(str)[document]).where(timed),
        time=pd.Series(problem.events.time_of(document, bin)).where(timed),
        period=table["period"].astype(float) * problem.events.width,
    )[COLUMNS]


def mean_baselines(draws: Draws) -> Floats:
    """By row and process, on the values' own scale. It is empty for a model without them."""
    if not isinstance(draws.step, MeasurementsStep):
        return np.zeros(0)
    data, own = draws.step.data, draws.step.data.recording
    scores = np.mean([baseline(data, state) for state in draws.states], axis=0)
    return own.scale.values(scores, own.document, own.elapsed)


def _components(draws: Draws) -> Iterator[dict[str, Any]]:
    step, each = draws.step, -(-_STATES // len(draws.chains.last_points))
    points = [
        p for chain in carried_on(step, draws.chains, draws.seed, each, _APART) for p in chain
    ]
    states = [step.state_of(point) for point in points]
    data, scale = step.data, step.data.recording.scale
    priors = [step.hyperparameters.inputs(point) for point in points]
    nu, unit = np.array([step.nu(each) for each in priors]), data.sd * scale.sigma
    integrated, drifts = draws.mean("integrated"), draws.mean("drifts")
    memory = np.median([state["memory"] * np.ones(unit.size) for state in states], axis=0)
    half_life = np.log(2) / np.maximum(-np.log(memory), 1e-300)
    fades = half_life < _FADED * data.age.max()
    # What a baseline gains from its first row to its last, leaving out shifts and cycles.
    rise = np.array([_rise(data, state) * unit + 2 * scale.slope for state in states])
    driven = np.mean([step.driven_share(state) for state in states], axis=0)
    glitch = np.array([state["glitch"].astype(np.float32) for state in states])

    for j in range(len(data.processes)):
        trending = len(states) > 2 and abs(rise[:, j].mean()) > _PLAIN * rise[:, j].std()
        whole = {
            "skewed scale": (np.nan, scale.width[j] > 0),
            "random walk": (np.nan, integrated[j] * (data.ties[j] < 1 and not fades[j])),
            "long memory": (half_life[j], integrated[j] * fades[j]),
            "trend": (rise[:, j].mean(), trending),
            "drift": (np.nan, drifts[j]),
            "hidden driver": (driven[j], driven[j] > _DRIVEN),
            "heavy tails": (np.median(nu[:, j]), np.mean(nu[:, j] < _HEAVY)),
        }
        for name, (size, share) in whole.items():
            yield {"process": j, "component": name, "size": size, "share": float(share)}
        for name, reach in (("shift", 2 + data.age.size // 100), ("bend", data.age.size // 10)):
            used = [(s[f"{name}_at"][j], s[name][j], s[f"{name}_at"][j] != UNUSED) for s in states]
            # A bend's size is the change in the slope, for each row.
            per = unit[j] * (1 if name == "shift" else np.diff(data.recording.elapsed[:2])[0])
            for row, size, share in sorted(
                _recurring([(a[u], b[u] * per) for a, b, u in used], reach)
            ):
                yield {
                    "process": j,
                    "component": name,
                    "row": round(row),
                    "size": size,
                    "share": share,
                }
        waves = [
            (1 / s["period"], np.hypot(*s["amplitude"][j].T), s["follows"][j] > 0) for s in states
        ]
        cycles = [
            (
                frequency[u],
                size[u] * unit[j] * cycle_share(data.sd[j], data.step_sd[j], 1 / frequency[u]),
            )
            for frequency, size, u in waves
        ]
        for frequency, size, share in sorted(_recurring(cycles, 1 / step.clock.longest)):
            yield {
                "process": j,
                "component": "cycle",
                "period": 1 / frequency,
                "size": size,
                "share": share,
            }
        shares, sizes = np.mean(glitch[:, :, j] != 0, axis=0), glitch[:, :, j].mean(axis=0)
        for row in np.sort(np.argsort(-np.abs(sizes))[:_MOST_GLITCHES]):
            size = sizes[row] * scale.sigma[j] / max(shares[row], 0.5)
            yield {
                "process": j,
                "component": "glitch",
                "row": row,
                "size": size,
                "share": shares[row],
            }


def _rise(data: ValueData, state: Point) -> Floats:
    remaining = (1 - data.recording.elapsed[state["bend_at"]]) * (state["bend_at"] != UNUSED)
    return 2 * state["trend"][:, 1] + (state["bend"] * remaining).sum(axis=1)


def _recurring(by_state: list[tuple[Floats, Floats]], reach: float) -> Iterator[tuple[float, ...]]:
    """From each state's places and sizes, the groups of places within `reach` of one another: each
    with its median place, its mean size, and the share of the states that have it."""
    place, size = (np.concatenate(part) for part in zip(*by_state, strict=True))
    state = np.repeat(np.arange(len(by_state)), [own.size for own, _ in by_state])
    left = np.ones(place.size, bool)
    while left.any():
        near = (np.abs(place[:, None] - place) <= reach) & left & left[:, None]
        group = near[near.sum(axis=1).argmax()]
        holders = np.unique(state[group]).size
        yield float(np.median(place[group])), size[group].sum() / holders, holders / len(by_state)
        left &= ~group
