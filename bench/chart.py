"""An SVG of the main ratios against their targets, on a logarithmic axis."""

import math
from collections.abc import Iterable
from html import escape

from .report import Row

WIDTH, LEFT, RIGHT, TOP, STEP = 820, 390, 700, 58, 22
MET, MISSED, INK, GRID = "#0b6bcb", "#c2410c", "#1f2328", "#d8dee4"


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = INK) -> str:
    return (
        f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'
    )


def line(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x:.0f} {top:.0f}V{bottom:.0f}" stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4.5" fill="{colour}"/>'


def svg(rows: Iterable[Row]) -> str:
    shown = [(row, row.target) for row in rows if row.label and row.target]
    values = [0.5, 2.0, *(value for row, target in shown for value in (row.ratio, target))]
    low, high = math.log10(min(values) / 1.3), math.log10(max(values) * 1.3)
    bottom = TOP + STEP * (len(shown) - 0.5)
    height = round(bottom + 34)

    def place(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(value) - low) / (high - low)

    shapes = [
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(LEFT - 12, 22, "Ratio of times, or of memory where named. Lower is better.", "end"),
        *(dot(LEFT + 8, 22, MET), text(LEFT + 18, 22, "met")),
        *(dot(LEFT + 68, 22, MISSED), text(LEFT + 78, 22, "missed")),
        *(line(LEFT + 146, 15, 29, INK, 2), text(LEFT + 154, 22, "target")),
    ]
    for tick in (step * 10.0**power for power in range(math.floor(low), math.ceil(high)) for step in (1, 3)):
        if low <= math.log10(tick) <= high:
            shapes.append(line(place(tick), TOP - STEP / 2, bottom, GRID))
            shapes.append(text(place(tick), bottom + 14, f"{tick:g}", "middle"))
    for index, (row, target) in enumerate(shown):
        y, colour = TOP + STEP * index, MET if row.met else MISSED
        shapes += [
            text(LEFT - 12, y, row.label, "end"),
            f'<path d="M{place(row.ratio):.0f} {y}H{place(target):.0f}" stroke="{colour}"/>',
            line(place(target), y - 7, y + 7, INK, 2),
            dot(place(row.ratio), y, colour),
            text(RIGHT + 12, y, f"{row.ratio:.3g} {'≤' if row.met else '>'} {target:.3g}", colour=colour),
        ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"'
        ' font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, "<title>nunatak's ratios against their targets</title>", *shapes, "</svg>\n"])
