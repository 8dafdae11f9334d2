"""The two halves of the suite, each of which has its own mean."""

from pathlib import Path
from typing import NamedTuple

from npbench import inputs, second_inputs
from npbench.peers import Eager, Traced
from npbench.second_peers import SecondEager, SecondTraced


class Half(NamedTuple):
    source: Path
    problems: dict[str, inputs.Problem]
    eager: type[Eager]
    traced: type[Traced]


HALVES = {
    "first": Half(inputs.SOURCE, inputs.PROBLEMS, Eager, Traced),
    "second": Half(second_inputs.SOURCE, second_inputs.PROBLEMS, SecondEager, SecondTraced),
}
