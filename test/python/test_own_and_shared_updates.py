"""An item updates its own element, while another statement lets items share that array."""

import numpy as np
import pytest

from ndkernel import CompileError, nd_kernel

pytestmark = pytest.mark.filterwarnings("error")

FUNCS = """
func int32 join(int32 a, int32 b) @reduction(0) { return a + b + a * b; }
func int32 last(int32 a, int32 b) @reduction(0) { return b != 0 ? b : a; }
"""
INPUTS = "(int32[n] at, int32[n] x, uint64[n] u)"
FORMS = {
    "axes": "kernel main ({0}) << [i in n] << {1}: {2}",
    "a nest": "kernel main ({0}) << [] << {1}: for [i in n] {{ {2} }}",
    "a callee": "kernel k ({0}) << [i in n] << {1}: {2}\n"
    "kernel main ({0}) << [] << {1}: y = k(at, x, u);",
}


def join(a, b):
    return (a + b + a * b + 2**31) % 2**32 - 2**31


def updating(index, function, operand):
    return f"y({index}) = {function}(y({index}), {operand});"


# The type, the initial value, and each statement with its index, its operator and its operand.
LEAST = (updating("i", "min", "u(i)"), "i", min, "u")
EITHER = ("y(i) = y(i) || x(i) > 6;", "i", max, "large")
JOINED = (updating("i", "join", "2 * x(i)"), "i", join, "twice")
CASES = {
    "min": ("int32", 5, LEAST, (updating("at(i)", "min", "x(i)"), "at", min, "x")),
    "atomicMin": ("int32", 5, LEAST, ("atomicMin(y(at(i)), x(i));", "at", min, "x")),
    "max": (
        "uint64",
        1,
        (updating("i", "max", "x(i) - 4"), "i", max, "less"),
        (updating("at(i)", "max", "u(i)"), "at", max, "u"),
    ),
    "or": ("bool", 0, EITHER, ("y(at(i)) = y(at(i)) || x(i) < 1;", "at", max, "small")),
    "or, by bits": ("bool", 0, EITHER, ("y(at(i)) |= x(i) < 1;", "at", max, "small")),
    "and": (
        "bool",
        1,
        ("y(i) = y(i) && x(i) > 6;", "i", min, "large"),
        ("y(0) = y(0) && x(i) < 1;", "0", min, "small"),
    ),
    "a func": ("int32", 0, JOINED, (updating("0", "join", "2 * x(i)"), "0", join, "twice")),
    "a func that does not commute": (
        "int32",
        0,
        (updating("i", "last", "x(i)"), "i", lambda a, b: b or a, "x"),
        (updating("(i + 1) % n", "last", "x(i) - 4"), "next", lambda a, b: b or a, "less"),
    ),
}


@pytest.mark.parametrize("order", [1, -1], ids=["own first", "shared first"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", CASES)
def test_no_update_is_lost(name, form, order, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "watch_writes=1")
    element, start, *updates = CASES[name]
    updates, n, random = updates[::order], 3000, np.random.default_rng(0)
    at, x = random.integers(n, size=n, dtype=np.int32), random.integers(8, size=n, dtype=np.int32)
    u = random.choice(np.uint64([2, 4, 2**32 + 1, 2**63]), n)
    indices = {"i": range(n), "at": at, "0": [0] * n, "next": np.roll(range(n), -1)}
    operands = {"x": x, "u": u, "twice": 2 * x, "less": x - 4, "large": x > 6, "small": x < 1}
    expected = [start] * n
    for i in range(n):
        for _, index, combine, operand in updates:
            k = indices[index][i]
            expected[k] = combine(expected[k], operands[operand][i].item())

    body = " ".join(text for text, *_ in updates)
    source = FUNCS + FORMS[form].format(f"{element}[n] y = {start}", INPUTS, body)
    assert nd_kernel(source, name="main")(at, x, u, device=device).tolist() == expected


# The axes and the body. No two items meet, and only the short circuit keeps `x(i - 1)` in range.
APART = {
    "another nest": (
        "",
        "y(0) = true; for [i in n] y(i, 0) = y(i, 0) || x(i - 1) > 0;"
        " for [i in n] y(x(i) % n, 1) |= true;",
    ),
    "another column": (
        "i in n",
        "y(i, 0) |= i == 0; y(i, 0) = y(i, 0) || x(i - 1) > 0; y(0, 1) |= true;",
    ),
    "one item alone": ("i in n", "if (i == 0) y(0, 0) |= true; y(i, 0) = y(i, 0) || x(i - 1) > 0;"),
    "a scaled index": (
        "i in n / 2",
        "y(2 * i, 0) |= i == 0; y(2 * i, 0) = y(2 * i, 0) || x(i - 1) > 1; y(1, 0) |= true;",
    ),
}


@pytest.mark.parametrize("name", APART)
def test_a_short_circuit_stays_where_no_items_meet(name, device):
    kernel = nd_kernel("(bool[n,2] y = 0) << [{}] << (int32[n] x): {}".format(*APART[name]))
    y = kernel(np.int32([1, 0, 0, 9]), device=device)[:, 0]
    assert y.tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("other", "corner"),
    [
        ("", 5),
        ("z(i) = z(i) || u(i) > 7; z(0) |= i == 1;", 5),
        ("y(i, 1) = max(y(i, 1), u(1));", 7),
    ],
    ids=["alone", "another array is shared", "another column is shared"],
)
def test_a_maximum_is_converted_last_where_no_items_meet(other, corner, device):
    kernel = nd_kernel(f"""(int32[n,2] y = 5, bool[n] z = 0) << [i in n] << (uint64[n] u):
        y(i, 0) = max(y(i, 0), u(i));
        y(0, 1) = max(y(0, 1), i);
        {other}""")
    y, _ = kernel(np.uint64([2**32 + 1, 7]), device=device)
    assert y.tolist() == [[1, corner], [7, corner]]


@pytest.mark.parametrize("other", ["0", "at(i)"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("start", "body"),
    [
        (0, "y(i) |= i == 0; y(i) = y(i) || x(i - 1) > 0; y({}) |= i == 2;"),
        (1, "y(i) &= i != 0; y(i) = u(i) > 0 && y(i) && x(i - 1) == 0; y({}) &= i != 2;"),
    ],
)
def test_a_short_circuit_stays_where_items_meet(start, body, form, other, device):
    source = FORMS[form].format(f"bool[n] y = {start}", INPUTS, body.format(other))
    at, x, u = np.int32([1, 2, 3, 3]), np.int32([1, 0, 0, 9]), np.ones(4, np.uint64)
    y = nd_kernel(source, name="main")(at, x, u, device=device)
    assert (y != start).tolist() == [True, True, False, other != "0"]


def test_every_update_that_meets_another_accumulates(device):
    kernel = nd_kernel("""(bool[n,2] y = 0) << [i in n] << (int32[n] x):
        y(i, 0) = y(i, 0) || x(i) == 2;
        y(i, 1) = y(i, 1) || x(i) == 1;
        if (x(i) > 0) y(i, 1) = y(i, 1) || x(i) == 3;
        y(0, 1) = y(0, 1) || x(i) == 9;""")
    y = kernel(np.int32([0, 1, 2, 3, 9]), device=device)
    assert y.T.tolist() == [[0, 0, 1, 0, 0], [1, 1, 0, 1, 0]]


def test_an_operand_that_changes_the_index_makes_no_accumulation():
    with pytest.raises(CompileError, match=r"\[race\]"):
        nd_kernel("""(bool[n,2] y = 0) << [i in n] << (int32[n] x):
            int32 k = 0;
            y(i, k) = y(i, k) || x(i) > k++;
            y(0, 0) |= x(i) > 99;""")(np.int32([1, 0]), device="cpu")


def test_a_gradient_may_depend_on_shared_flags(device):
    source = """
        kernel mask (bool[n] z = 0) << [i in n] << (float32[n] x):
            z(i) = z(i) || x(i) > 1;
            z(0) |= x(i) > 2;
        kernel main (float32[n] y) << [] << (float32[n] x):
            bool[n] z = mask(x);
            for [i in n] y(i) = z(i) ? x(i) * x(i) : 0;"""
    _, pullback = nd_kernel(source, name="main").vjp(np.float32([0.5, 1.5, 3, 1]), device=device)
    assert pullback(np.ones(4, np.float32))[0].tolist() == [1, 3, 6, 0]


def test_a_func_of_arrays_loses_no_update(device):
    kernel = nd_kernel("""
        func int32[2] both(int32[2] a, int32[2] b) @reduction({0, 0}) { return a + b; }
        kernel main (int32[n,2] y = 0) << [i in n] << (int32[n,2] x):
            y(i) = both(y(i), x(i));
            y(0) = both(y(0), x(i));""")
    y = kernel(np.int32([[1, 2], [3, 4], [5, 6]]), device=device)
    assert y.tolist() == [[10, 14], [3, 4], [5, 6]]
