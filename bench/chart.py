"""Draws ratios as horizontal bars on a logarithmic axis, in plain SVG."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP = 760, 180, 715, 58
ROW, BAR = 20, 13
# There is no background, so these are middle tones: each has a contrast of 4 or more on white and near black.
INK, FASTER, SLOWER = "#737b85", "#2b7fd4", "#c8601a"


@dataclass(frozen=True)
class Axis:
    """From one power of two to another."""

    low: int
    high: int

    def x(self, ratio: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(ratio) - self.low) / (self.high - self.low), 1)


def axis_for(ratios: list[float]) -> Axis:
    least, most = math.log2(min(*ratios, 1)), math.log2(max(*ratios, 1))
    margin = 0.1 * max(most - least, 1)  # for the figures at the ends of the bars
    return Axis(math.floor(least - margin), math.ceil(most + margin / 2))


def text(x: float, y: float, content: str, anchor: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{style}>{escape(content)}</text>'


def vertical(x: float, bottom: float, opacity: float) -> str:
    return f'<path d="M{x:g} {TOP - 4}V{bottom:g}" stroke="{INK}" stroke-opacity="{opacity}"/>'


def grid(axis: Axis, bottom: float) -> Iterator[str]:
    for power in range(axis.low, axis.high + 1):
        x = axis.x(2.0**power)
        yield vertical(x, bottom, 0.2)
        yield text(x, bottom + 16, str(2**power) if power >= 0 else f"1/{2**-power}", "middle")
    yield text(axis.x(1) - 10, bottom + 36, "\u2190 slower", "end", f' fill="{SLOWER}"')
    yield text(axis.x(1) + 10, bottom + 36, "faster \u2192", "start", f' fill="{FASTER}"')


def bar(axis: Axis, y: float, name: str, ratio: float) -> Iterator[str]:
    left, right = sorted((axis.x(1), axis.x(ratio)))
    size = f'width="{max(right - left, 1):.1f}" height="{BAR}"'
    yield text(LEFT - 12, y + BAR - 2, name, "end")
    yield f'<rect x="{left:g}" y="{y:g}" {size} fill="{FASTER if ratio >= 1 else SLOWER}"/>'
    x, anchor = (right + 5, "start") if ratio >= 1 else (left - 5, "end")
    yield text(x, y + BAR - 2, f"{ratio:.2f}" if ratio < 10 else f"{ratio:.1f}", anchor)


def draw(title: str, subtitle: str, groups: dict[str, dict[str, float]]) -> str:
    """Each group has a heading, and a positive ratio for each name. There must be at least one ratio."""
    axis = axis_for([ratio for group in groups.values() for ratio in group.values()])
    rows, y = [], TOP
    for heading, group in groups.items():
        if not group:
            continue
        rows.append(text(LEFT - 12, y + BAR - 2, heading, "end", ' font-weight="bold"'))
        y += ROW
        for name, ratio in sorted(group.items(), key=lambda item: -item[1]):
            rows += bar(axis, y, name, ratio)
            y += ROW
        y += ROW // 2
    bottom, height = y - ROW // 2, y + 38
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img"',
        f' viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif"',
        f' font-size="13" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        text(LEFT, 20, title, "start", ' font-size="16" font-weight="bold"'),
        text(LEFT, 39, subtitle, "start"),
        *grid(axis, bottom),
        *rows,
        vertical(axis.x(1), bottom, 1),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
