"""No two C++ types share a name. The linker would merge their inline members without a word."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# clang-format starts these in the first column.
LINE = re.compile(
    r"^(?:namespace (?P<opens>[\w:]*) ?\{|(?P<closes>\}  // namespace)"
    r"|(?:struct|class|enum class|enum|union) (?P<type>\w+)(?: final)?(?: :[^;{]*)? \{)",
    re.MULTILINE,
)


def types_in(text):
    """The qualified names of those that other files could see."""
    around = []
    for line in LINE.finditer(text):
        if line["opens"] is not None:
            around.append(line["opens"])
        elif line["closes"]:
            around.pop()
        elif all(around):
            yield "::".join([*around, line["type"]])


def test_each_type_is_defined_once():
    files = defaultdict(list)
    for folder in ("compiler", "runtime", "include", "tools"):
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".h", ".cpp"):
                for name in set(types_in(path.read_text())):
                    files[name].append(str(path.relative_to(ROOT)))
    assert "ndk::ir::Kernel" in files
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
