#!/usr/bin/env python3
"""Draws docs/plots/headline.svg from the first table of README.md.

A bold row has a transport and Flit's figures on it. Each row below it has a peer, and Flit's figures
over that peer's. A column whose figures are times is better when lower.
"""

import argparse
import itertools
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

ROOT = Path(__file__).resolve().parent.parent
PLOT = ROOT / "docs/plots/headline.svg"

# Middle tones, which can be read on both white and black.
INK, FASTER, SLOWER = "#747d88", "#2f81d6", "#c46a1b"
LABELS_WIDTH, PANEL_WIDTH, ROW_HEIGHT, HEADER_HEIGHT = 190, 230, 21, 24
# Each panel has this much room beside its bars, for their labels.
MARGIN = 44


@dataclass
class Peer:
    name: str
    speedups: list[float | None]  # Above 1 where Flit is faster.


@dataclass
class Transport:
    name: str
    figures: list[str]
    peers: list[Peer]


def speedup_of(cell: str, figure: str) -> float | None:
    if not cell:
        return None
    if not re.fullmatch(r"\d+(\.\d+)?×", cell) or float(cell[:-1]) == 0:
        raise ValueError(f'"{cell}" is not a ratio, such as 1.5×')
    ratio = float(cell[:-1])
    return 1 / ratio if re.search(r" [nuµm]s$", figure) else ratio


def read_table(page: str) -> tuple[list[str], list[Transport]]:
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in itertools.takewhile(bool, lines)
    )
    transports: list[Transport] = []
    for name, *cells in rows:
        if len(cells) != len(header) - 1:
            raise ValueError(f"the row of {name} needs {len(header)} cells")
        if name.startswith("**"):
            transports.append(Transport(name.strip("*"), [cell.strip("*") for cell in cells], []))
        elif transports:
            transports[-1].peers.append(Peer(name, list(map(speedup_of, cells, transports[-1].figures))))
        else:
            raise ValueError("the table must start with a bold row")
    return header[1:], transports


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}"{weight}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def bar(axis: float, y: float, speedup: float, scale: float) -> list[str]:
    length = abs(math.log(speedup)) * scale
    factor = max(speedup, 1 / speedup)
    label = f"{factor:.{2 if factor < 1.1 else 1 if factor < 10 else 0}f}×"
    if speedup >= 1:
        return [box(axis, y - 12, length, 14, FASTER), text(axis + length + 5, y, label, "start", FASTER, True)]
    return [box(axis - length, y - 12, length, 14, SLOWER), text(axis - length - 5, y, label, "end", SLOWER, True)]


def draw(titles: list[str], transports: list[Transport]) -> str:
    logs = [math.log(s) for transport in transports for peer in transport.peers for s in peer.speedups if s]
    least, most = min(0, *logs), max(0, *logs)
    scale = (PANEL_WIDTH - 2 * MARGIN) / (most - least or 1)
    axes = [LABELS_WIDTH + PANEL_WIDTH * i + MARGIN - least * scale for i in range(len(titles))]
    width = LABELS_WIDTH + PANEL_WIDTH * len(titles)

    shapes = [text(axis - MARGIN, 16, title, bold=True) for axis, title in zip(axes, titles)]
    y = HEADER_HEIGHT
    for transport in transports:
        shapes.append(box(0, y, width, 0.5, INK))
        y += ROW_HEIGHT - 3
        shapes.append(text(0, y, transport.name, bold=True))
        for axis, figure in zip(axes, transport.figures):
            shapes.append(text(axis - MARGIN, y, f"Flit: {figure}"))
            shapes.append(box(axis - 0.5, y + 6, 1, ROW_HEIGHT * len(transport.peers), INK))
        for peer in transport.peers:
            y += ROW_HEIGHT
            shapes.append(text(12, y, f"against {peer.name}"))
            for axis, speedup in zip(axes, peer.speedups):
                shapes += bar(axis, y, speedup, scale) if speedup else []
        y += 11
    shapes.append(box(0, y, width, 0.5, INK))
    y += ROW_HEIGHT
    shapes.append(text(axes[0] - 8, y, "← Flit is slower", "end", SLOWER, True))
    shapes.append(text(axes[0] + 8, y, "Flit is faster →", "start", FASTER, True))
    shapes.append(text(width - 4, y, "The scale is logarithmic. No physical NIC was involved.", "end"))
    height = y + 8
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="14">',
        *shapes,
        "</svg>\n",
    ])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the plot is out of date")
    check = parser.parse_args().check
    try:
        plot = draw(*read_table((ROOT / "README.md").read_text(encoding="utf-8")))
    except ValueError as error:
        sys.exit(f"README.md: {error}")
    if not check:
        PLOT.write_text(plot, encoding="utf-8")
    elif plot != PLOT.read_text(encoding="utf-8"):
        sys.exit("docs/plots/headline.svg differs from the README's table: run tools/plot_headline.py")


if __name__ == "__main__":
    main()
