"""Checks each kernel's result on a GPU, then times it beside CUDA and the peers."""

import argparse
import json
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

import others
import report
import torch
import workloads
from case import Case
from measure import PEERS, Trial, copy_rate

GROUPS = {
    "workloads": lambda: [*workloads.memory_bound(odd=0), *workloads.arithmetic()],
    "others": others.others,
    "odd": lambda: workloads.memory_bound(odd=1),
    "cliffs": others.cliffs,
}


def measure(case: Case, group: str, peers: Sequence[str]) -> report.Row:
    trial = Trial(case)
    row: report.Row = {"name": case.name, "size": case.size, "moved": trial.moved(), "peers": {}}
    row["ours"] = trial.time_ours()
    if group not in ("workloads", "others"):
        return row
    row["default"] = trial.time_default_call()
    if case.naive is not None:
        row["ahead"] = trial.time_ahead()
        row["by_hand"] = min(map(trial.time_cuda, case.by_hand))
        row["naive"] = trial.time_cuda(case.naive)
    for peer in peers:
        try:
            if (elapsed := trial.time_peer(peer)) is not None:
                row["peers"][peer] = elapsed
        except Exception as error:
            print(f"{peer} cannot run {case.name}: {str(error)[:200]}", file=sys.stderr)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--only", nargs="+", metavar="KERNEL", help="just these kernels")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="none, if empty")
    parser.add_argument("--out", type=Path, help="a folder for the results and the tables")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    torch.backends.cuda.matmul.allow_tf32 = False

    results: report.Results = {
        "card": torch.cuda.get_device_name(),
        "copy_rate": copy_rate(),
        "groups": {},
    }
    failures = 0
    for group in options.groups:
        for case in GROUPS[group]():
            if options.only and case.name not in options.only:
                continue
            try:
                row = measure(case, group, options.peers)
                results["groups"].setdefault(group, []).append(row)
            except Exception:
                print(
                    f"{case.name} at {case.size}: {traceback.format_exc(limit=-2)}", file=sys.stderr
                )
                failures += 1
            torch.cuda.empty_cache()

    tables = report.markdown(results)
    print(tables)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / "results.json").write_text(json.dumps(results))
        (options.out / "results.md").write_text(tables + "\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
