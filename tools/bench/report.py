"""Turns the rows of gpu.py into Markdown tables: report.py RESULTS.json."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Results = dict[str, Any]


def number(value: float | None, form: str = "{:,.0f}") -> str:
    return "" if value is None else form.format(value)


def best_peer(row: Row) -> tuple[float, str] | None:
    return min(((time, name) for name, time in row["peers"].items()), default=None)


def share(row: Row, results: Results) -> str:
    return f"{row['moved'] / row['ours'] / results['copy_rate']:.0%}" if row["moved"] else ""


def table(header: list[str], rows: list[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, rule, *rows])


def compared_table(rows: list[Row], results: Results) -> str:
    peers = list(dict.fromkeys(name for row in rows for name in row["peers"]))
    labels = {"ahead": "Ahead of time", "by_hand": "By hand", "naive": "Naive"}
    cuda = {key: label for key, label in labels.items() if key in rows[0]}
    lines = []
    for row in rows:
        rivals = [*row["peers"].values(), *([row["by_hand"]] if "by_hand" in row else [])]
        times = [row["ours"], row["default"], *map(row.get, cuda), *map(row["peers"].get, peers)]
        ratio = number(row["ours"] / min(rivals) if rivals else None, "{:.2f}")
        lines.append([row["name"], row["size"], *map(number, times), ratio, share(row, results)])
    header = ["Kernel", "Size", "ndkernel", "Default call", *cuda.values(), *peers]
    header += ["Ours / best", "Of copy rate"]
    filled = [k for k in range(len(header)) if any(line[k] for line in lines)]
    return table([header[k] for k in filled], [[line[k] for k in filled] for line in lines], 2)


def share_table(rows: list[Row], results: Results) -> str:
    lines = [[row["name"], row["size"], number(row["ours"]), share(row, results)] for row in rows]
    return table(["Kernel", "Size", "ndkernel", "Of copy rate"], lines, 2)


def cliff_table(rows: list[Row], results: Results) -> str:
    layouts: list[list[str]] = []
    for row in rows:
        if row["name"] == "add" or not layouts:
            layouts.append([row["size"]])
        layouts[-1].append(share(row, results))
    return table(["Inputs", "add", "sum_rows", "sum_columns"], layouts, 1)


def markdown(results: Results) -> str:
    parts = [f"{results['card']}, copy rate {results['copy_rate'] / 1e6:.2f} TB/s. Times in µs."]
    tables = {"odd": share_table, "cliffs": cliff_table}
    for group, rows in results["groups"].items():
        parts += [f"### {group}", tables.get(group, compared_table)(rows, results)]
        gains = [peer[0] / row["ours"] for row in rows if (peer := best_peer(row))]
        if gains:
            mean = statistics.geometric_mean(gains)
            parts.append(f"{mean:.2f} times as fast as the best peer, as a geometric mean.")
    return "\n\n".join(parts)


if __name__ == "__main__":
    saved = json.loads(Path(sys.argv[1]).read_text())
    print(markdown(saved))
