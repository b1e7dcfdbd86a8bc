"""The functions that sweepers are compared on. Lower is better."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Values = dict[str, Any]


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool = False
    whole: bool = False


Space = dict[str, Interval | list[str]]


@dataclass(frozen=True)
class Problem:
    name: str
    space: Space
    loss: Callable[[Values], float]


@dataclass(frozen=True)
class TradeOff:
    """A problem with several objectives. Its hypervolume is measured from `reference`."""

    name: str
    space: Space
    losses: Callable[[Values], list[float]]
    reference: list[float]


def branin(v: Values) -> float:
    x, y = float(v["x"]), float(v["y"])
    ridge = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return ridge**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


# The depth, steepness and centre (in ten thousandths) of each of Hartmann-6's four wells.
WELLS = [
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381)),
]


def hartmann(v: Values) -> float:
    x = [float(v[f"x{i}"]) for i in range(6)]
    return -sum(
        depth * math.exp(-sum(steep[i] * (x[i] - centre[i] / 1e4) ** 2 for i in range(6)))
        for depth, steep, centre in WELLS
    )


def rosenbrock(v: Values) -> float:
    x = [float(v[f"x{i}"]) for i in range(4)]
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(3))


def mixed(v: Values) -> float:
    """Like tuning a network: the best learning rate depends on the optimizer."""
    best_exponent, handicap = {"sgd": (-1, 0.3), "adam": (-3, 0), "rmsprop": (-3.5, 0.5)}[v["opt"]]
    return (
        (math.log10(float(v["lr"])) - best_exponent) ** 2 / 2
        + (int(v["layers"]) - 5) ** 2 / 10
        + (math.log2(int(v["width"])) - 8) ** 2 / 10
        + 4 * (float(v["dropout"]) - 0.2) ** 2
        + {"relu": 0.1, "gelu": 0.0, "tanh": 0.4}[v["act"]]
        + handicap
    )


PROBLEMS = [
    Problem("Branin", {"x": Interval(-5, 10), "y": Interval(0, 15)}, branin),
    Problem("Hartmann-6", {f"x{i}": Interval(0, 1) for i in range(6)}, hartmann),
    Problem("Rosenbrock-4", {f"x{i}": Interval(-5, 10) for i in range(4)}, rosenbrock),
    Problem(
        "mixed",
        {
            "lr": Interval(1e-5, 1, log=True),
            "layers": Interval(1, 8, whole=True),
            "width": Interval(16, 1024, log=True, whole=True),
            "dropout": Interval(0, 0.7),
            "opt": ["sgd", "adam", "rmsprop"],
            "act": ["relu", "gelu", "tanh"],
        },
        mixed,
    ),
]


def zdt1(v: Values) -> list[float]:
    first, *others = (float(v[f"x{i}"]) for i in range(6))
    g = 1 + 9 * sum(others) / len(others)
    return [first, g * (1 - math.sqrt(first / g))]


def dtlz2(v: Values) -> list[float]:
    a, b, *others = (float(v[f"x{i}"]) for i in range(6))
    radius = 1 + sum((x - 0.5) ** 2 for x in others)
    up, around = a * math.pi / 2, b * math.pi / 2
    level = radius * math.cos(up)
    return [level * math.cos(around), level * math.sin(around), radius * math.sin(up)]


TRADE_OFFS = [
    TradeOff("ZDT1", {f"x{i}": Interval(0, 1) for i in range(6)}, zdt1, [1.1, 5.0]),
    TradeOff("DTLZ2", {f"x{i}": Interval(0, 1) for i in range(6)}, dtlz2, [1.5] * 3),
]
