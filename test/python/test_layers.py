"""The folders include each other in one direction only."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# What each folder may include, besides itself and all that those may.
USES = {
    "include/ndk": [],
    "runtime/support": ["include/ndk"],
    "runtime/descriptor": ["runtime/support"],
    "runtime/device": ["runtime/descriptor"],
    "runtime/cpu": ["runtime/device"],
    "runtime/cuda": ["runtime/device"],
    "runtime/bind": ["runtime/device"],
    "runtime/exec": ["runtime/bind"],
    "runtime/api": ["runtime/exec"],
    "compiler/support": ["runtime/descriptor"],
    "compiler/syntax": ["compiler/support"],
    "compiler/ir": ["compiler/support"],
    "compiler/sema": ["compiler/syntax", "compiler/ir"],
    "compiler/analysis/safety": ["compiler/ir"],
    "compiler/derivative": ["compiler/analysis/safety"],
    "compiler/variant": ["compiler/analysis/safety"],
    "compiler/analysis": ["compiler/variant"],
    "compiler/analysis/scans": ["compiler/analysis"],
    "compiler/plan": ["compiler/analysis/scans"],
    "compiler/plan/cpu": ["compiler/plan"],
    "compiler/plan/gpu": ["compiler/plan"],
    "compiler/transform": ["compiler/plan"],
    "compiler/lower/common": ["compiler/transform"],
    "compiler/lower/cpu": ["compiler/lower/common", "compiler/plan/cpu"],
    "compiler/lower/gpu": ["compiler/lower/common", "compiler/plan/gpu"],
    "compiler/stencil": ["compiler/transform", "compiler/plan/gpu", "compiler/plan/cpu"],
    "compiler/product": ["compiler/transform", "compiler/plan/gpu", "compiler/plan/cpu"],
    "compiler/partition": ["compiler/stencil"],
    "compiler/resident": ["compiler/plan/gpu"],
    "compiler/pipeline": [
        "compiler/derivative",
        "compiler/lower/cpu",
        "compiler/lower/gpu",
        "compiler/partition",
        "compiler/product",
        "compiler/resident",
    ],
    "compiler/codegen": ["compiler/plan/cpu", "runtime/device"],
    "compiler/interp": ["compiler/analysis/safety", "runtime/device"],
    "compiler/driver": [
        "compiler/sema",
        "compiler/pipeline",
        "compiler/codegen",
        "compiler/interp",
        "runtime/exec",
    ],
    "tools/ndkc": ["compiler/driver"],
    "tools/python/extension": ["compiler/driver"],
}

# The one folder that may include each large library.
HOMES = {
    "llvm": "compiler/codegen",
    "isl": "compiler/analysis/safety",
    "tao": "compiler/syntax",
    "nanobind": "tools/python/extension",
}


def includes(opening):
    """The folder and path of each source, with each name that it includes after `opening`."""
    for top in ("include", "runtime", "compiler", "tools/ndkc", "tools/python"):
        for path in (ROOT / top).rglob("*"):
            if path.suffix in (".h", ".cpp"):
                file = path.relative_to(ROOT)
                for name in re.findall(rf"(?m)^#include {opening}([\w./]+)", path.read_text()):
                    yield folder_of(str(file)), str(file), name


def within_reach(folder):
    return {folder}.union(*map(within_reach, USES[folder]))


def folder_of(file):
    """The folders of code generation count as one."""
    if file.startswith("compiler/codegen/"):
        return "compiler/codegen"
    return "include/ndk" if file.startswith("ndk/") else file.rpartition("/")[0]


def test_a_folder_uses_only_earlier_ones():
    order = list(USES)
    assert all(order.index(used) < order.index(user) for user in USES for used in USES[user])


def test_each_include_follows_the_layers():
    found = list(includes('"'))
    assert {folder for folder, _, _ in found} == set(USES)
    assert [(f, name) for at, f, name in found if folder_of(name) not in within_reach(at)] == []


def test_each_large_library_stays_in_its_folder():
    users = {(name.split("/")[0], folder) for folder, _, name in includes("<")}
    assert {user for user in users if user[0] in HOMES} == set(HOMES.items())
