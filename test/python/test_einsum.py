"""`einsum` against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ndkernel import ArgumentError, _einsum, einsum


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
    source = _einsum.write_source("ik,kj", [("float32", (2, 3)), ("float32", (3, 4))])
    assert "out = 0" in source and "out(i,j) += x0(i,k) * x1(k,j);" in source
    kernels = [_einsum._kernel_for("i,i", (("int8", (n,)),) * 2) for n in (1, 2, 9)]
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
