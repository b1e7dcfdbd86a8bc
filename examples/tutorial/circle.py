"""Tells the points inside a circle from those outside, with random features and no library."""

import math
import random

Point = tuple[float, float, bool]
Unit = list[float]  # a feature's two slopes and offset, and its weight, which alone is learnt


def points(seed: int, count: int) -> list[Point]:
    draw = random.Random(seed)
    places = [(draw.uniform(-1, 1), draw.uniform(-1, 1)) for _ in range(count)]
    return [(x, y, x * x + y * y < 0.6) for x, y in places]


def features(model: list[Unit], x: float, y: float) -> list[float]:
    return [math.cos(a * x + b * y + offset) for a, b, offset, _ in model]


def chance(model: list[Unit], x: float, y: float) -> float:
    total = sum(unit[3] * value for unit, value in zip(model, features(model, x, y), strict=True))
    return (1 + math.tanh(total / 2)) / 2


def accuracy(model: list[Unit], data: list[Point]) -> float:
    return sum((chance(model, x, y) > 0.5) == inside for x, y, inside in data) / len(data)
