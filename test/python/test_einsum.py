"""`einsum` against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ndkernel import ArgumentError, _einsum, einsum
from ndkernel._einsum_notation import parse
from ndkernel._einsum_order import steps_for


def small_integers(shapes, dtypes=None):
    """Their sums are exact in any order."""
    random = np.random.default_rng(0)
    dtypes = dtypes or [np.float32] * len(shapes)
    return [
        np.array(random.integers(0, 3, shape)).astype(dtype)
        for shape, dtype in zip(shapes, dtypes, strict=True)
    ]


def test_a_batched_product_on_each_device(device):
    a, b = small_integers([(3, 4, 5), (3, 5, 2)])
    assert_array_equal(einsum("nij,njk->nik", a, b, device=device), a @ b, strict=True)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("ba", [(2, 3)]),
        ("aB", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("ii->i", [(3, 3)]),
        ("iji->j", [(2, 3, 2)]),
        ("i, j -> j i", [(2,), (3,)]),
        ("ij->", [(2, 3)]),
        ("i,i", [(0,), (0,)]),
        (",i", [(), (3,)]),
        (",", [(), ()]),
        ("ij,ij->ij", [(1, 3), (2, 1)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("ij,j", [(2, 1), (0,)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...j,j->...i", [(2, 4, 3), (3,)]),
        ("...i->...", [(3,)]),
        ("ij,jk,kl->il", [(2, 3), (3, 4), (4, 2)]),
        ("n,e,m->nem", [(2,), (1,), (3,)]),
    ],
)
def test_the_notation_is_numpys(subscripts, shapes):
    operands = small_integers(shapes)
    expected = np.asarray(np.einsum(subscripts, *operands))
    assert_array_equal(einsum(subscripts, *operands, device="interp"), expected, strict=True)


@pytest.mark.parametrize("codes", ["??", "bb", "bB", "if", "lL", "ee", "eb", "fd", "Fd", "?i"])
def test_types_promote_as_numpys(codes):
    a, b = small_integers([(2, 3), (3, 2)], list(codes))
    assert_array_equal(
        einsum("ij,jk", a, b, device="interp"), np.einsum("ij,jk", a, b), strict=True
    )


def test_sublists_literals_and_out():
    (a,) = small_integers([(2, 3)])
    out = np.ones(3)
    assert einsum(a, [0, ...], [1.0, 2.0], [0], 2, [], [...], out=out, device="interp") is out
    assert_array_equal(out, 2 * (a[0] + 2 * a[1]))


def test_the_kernel_is_a_plain_accumulation_that_serves_every_size():
    def kernel_for(subscripts, *shapes):
        formula, steps, _ = _einsum._plan(subscripts, shapes, True)
        return _einsum._kernel_for(formula, steps, ("int8", "int8"), None, None)

    formula = parse("ik,kj", ((2, 3), (3, 4)))
    source = _einsum.write_source(formula, steps_for(formula, True), ["int8"] * 2, "int8", "int8")
    assert "out = 0" in source and "out(i,j) += x0(i,k) * x1(k,j);" in source
    kernels = [kernel_for("i,i", (n,), (n,)) for n in (1, 2, 9)]
    assert kernels[0] is kernels[1] is kernels[2]


@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3), (4, 2)], "'j' has size 3 in operand 0 and 4 in operand 1"),
        ("ii", [(1, 3)], "'i' has size 1 in operand 0 and 3 in operand 0"),
        ("...,...", [(2,), (3,)], "under `...` has size 2"),
        ("i,j", [(2,)], "describes 2 operands, but 1"),
        ("i", [(2, 2)], "has 2 dims, but 'i' names 1"),
        ("i->j", [(2,)], "'j' is in none"),
        ("i->ii", [(2,)], "more than once"),
        ("...i->i", [(2, 2)], "needs `...`"),
        ("i;", [(2,)], "';'"),
        ("..i", [(2,)], "'.'"),
    ],
)
def test_bad_subscripts_are_explained(subscripts, shapes, message):
    with pytest.raises(ArgumentError, match=message):
        einsum(subscripts, *small_integers(shapes))


def test_dtype_and_a_wider_out_set_the_type_to_sum_in():
    a = np.full((2, 300), 100, np.int8)
    exact = np.full((2, 2), 3_000_000)
    assert_array_equal(einsum("ik,jk", a, a, dtype="int32"), exact.astype(np.int32), strict=True)
    assert_array_equal(einsum("ik,jk", a, a, out=np.empty((2, 2))), exact)
    wrapped = einsum("ik,jk", a, a, dtype=np.int16, out=np.empty((2, 2), np.int64))
    assert_array_equal(wrapped, exact.astype(np.int16))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"dtype": np.int32}, "dtype=int32 cannot hold operand 0, which is float32"),
        ({"dtype": "wide"}, "not a type of numbers"),
        ({"dtype": object}, "not a type of numbers"),
        ({"dtype": np.longdouble}, "not a type of numbers"),
        ({"out": np.empty(3, np.float32)}, r"`out` has the shape \(3,\), not \(2, 2\)"),
        ({"out": np.empty((2, 2), np.float16)}, "`out` is float16, which cannot hold"),
        ({"optimize": "quick"}, "not a bool, 'greedy', 'optimal' or a path"),
        ({"optimize": [(0, 3)]}, "does not pick among 3 operands"),
        ({"optimize": [(0, 1)]}, "leaves 2 operands"),
    ],
)
def test_bad_keywords_are_explained(keywords, message):
    with pytest.raises(ArgumentError, match=message):
        einsum("ij,jk,kl", *small_integers([(2, 2)] * 3), **keywords)


def test_any_letters_and_any_sequences_name_indices():
    a, b = small_integers([(2, 3), (3, 4)])
    assert_array_equal(einsum("αβ,βк", a, b), a @ b)
    assert_array_equal(einsum(a, range(99, 101), b, np.array([100, 7])), (a @ b).T)


def test_a_chain_starts_at_its_cheap_end():
    formula = parse("ij,jk,k", ((500, 500), (500, 500), (500,)))
    assert [step.operands for step in steps_for(formula, True)] == [(1, 2), (0, 3)]
    assert [step.operands for step in steps_for(formula, False)] == [(0, 1, 2)]


@pytest.mark.parametrize("optimize", [True, "optimal", ["einsum_path", (0, 2), (0, 1, 2)]])
@pytest.mark.parametrize("subscripts", ["ab,bc,cd,de", "ab,cd,bc,da", "aa,bc,de,eb->c"])
def test_every_order_gives_the_same(subscripts, optimize, device):
    operands = small_integers([(20, 20)] * 4)
    result = einsum(subscripts, *operands, optimize=optimize, device=device)
    assert_array_equal(result, np.einsum(subscripts, *operands, optimize=True))


def test_a_ring_of_more_indices_than_a_nest_has():
    matrices = small_integers([(2, 2)] * 20, [np.int64] * 20)
    items = [x for k, matrix in enumerate(matrices) for x in (matrix + 1, [k, (k + 1) % 20])]
    assert einsum(*items) == np.trace(np.linalg.multi_dot(items[::2]))


def test_a_gate_acts_on_a_state_of_20_qubits():
    state, gate = small_integers([(2,) * 20, (2,) * 4], [np.complex64] * 2)
    after = [{3: 20, 11: 21}.get(k, k) for k in range(20)]
    items = (gate, [20, 21, 3, 11], state, list(range(20)), after)
    expected, out = np.einsum(*items), np.empty((2,) * 20, np.complex64).T
    assert_array_equal(einsum(*items), expected, strict=True)
    assert einsum(*items, out=out) is out
    assert_array_equal(out, expected)
    assert_array_equal(einsum(state, range(20), range(19, -1, -1)), state.T)


def test_a_layer_of_gates_is_one_call():
    state, gate = small_integers([(2,) * 18, (2, 2)], [np.int64] * 2)
    items = [state, list(range(18)), *(x for k in range(18) for x in (gate, [18 + k, k]))]
    for k in range(18):
        state = np.moveaxis(np.tensordot(gate, state, (1, k)), 0, k)
    assert_array_equal(einsum(*items, range(18, 36)), state)
