"""The forms of a call, and what each refuses."""

import inspect
import pydoc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ndkernel
from ndkernel import ArgumentError, BoundsError, CompileError, load, nd_kernel

X0, X1 = np.float32([1, 2, 3]), np.float32([10, 20])
ADD = nd_kernel("<T>(T[...] o) << [...] << (T[...] l, T[...] r): o(...) = l(...) + r(...);")
ECHO = nd_kernel("<T>(T y) << [] << (T x): y = x;").options(device="interp")
TWO_KERNELS = """
kernel up (int32[n] y) << [n] << (int32[n] x): y(i0) = x(i0) + 1;
kernel down (int32[n] y) << [n] << (int32[n] x): y(i0) = x(i0) - 1;
"""


def test_one_output_is_returned_bare(workload, device):
    result = workload("outer_product")(X0, X1, device=device)
    assert type(result) is np.ndarray
    assert_array_equal(result, np.outer(X0, X1), strict=True)


def test_several_outputs_are_a_tuple_and_a_scalar_has_rank_zero(workload, device):
    foo, bar = np.ones((3, 5, 4), np.uint32), np.ones((8, 5, 4), np.uint32)
    result, count = workload("funky_product")(foo, bar, 1.1, device=device)
    np.testing.assert_allclose(result, np.full((5, 4), 13.2), rtol=1e-6)
    assert_array_equal(count, np.array(20, np.uint32), strict=True)


@pytest.mark.parametrize("sizes", [{"shape": (4, 3)}, {"shape": [4, 3]}, {"n": 4, "m": np.int8(3)}])
def test_sizes_come_from_shape_or_by_name(workload, sizes):
    assert_array_equal(workload("mesh_grid")(**sizes), np.mgrid[:4, :3])


def test_a_passed_output_is_filled_and_returned(workload, device):
    outer = workload("outer_product").options(device=device)
    for call in (
        lambda y: outer(X0, X1, out=y),
        lambda y: outer(X0, X1, out=(y,)),
        lambda y: outer(x1=X1, x0=X0, result=y),
        lambda y: outer.options(out=y)(X0, X1),
    ):
        y = np.full((3, 2), np.nan, np.float32)
        assert call(y) is y
        assert_array_equal(y, np.outer(X0, X1))


def test_none_in_out_is_allocated(workload):
    count = np.array(99, np.uint32)
    spikes, same = workload("threshold")([0, 5, 0], 1, out=(None, count))
    assert same is count
    assert (count, spikes[0]) == (1, 1)


def test_an_in_place_argument_is_updated_and_returned():
    kernel = nd_kernel(
        "(int32[n] x, int32 total = 0) << [n] << (int32[n] x): total += 1; x(i0) *= 2;"
    )
    x, total = np.int32([1, 2]), np.array(0, np.int32)
    assert kernel(x)[0] is x
    assert kernel(x, out=total)[1] is total
    assert kernel(x, out=(x, total))[0] is x
    assert (x.tolist(), total) == ([8, 16], 2)
    assert kernel([1, 2])[0].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        ((X0,), {}, "`x1`.*missing"),
        ((X0, X1, X1), {}, "takes 2 inputs, but got 3"),
        ((X0, X1), {"x0": X0}, "`x0` is given twice"),
        ((X0, X1), {"outt": X0}, "no keyword `outt`.*x0, x1, result"),
        ((X0, X1), {"out": (X0, X0)}, "gives 2 arrays.*has 1 output"),
        ((X0, X1), {"out": [[0, 0]] * 3}, "`result` is an output.*list"),
        ((X0, X1), {"device": "tpu"}, "tpu.*cuda"),
        ((X0, X1), {"check": "never"}, "`check`.*deferred.*never"),
        ((X0, X1), {"stream": "main"}, "`stream`"),
        ((X0, X1), {"n": 2.5}, "`n` needs an integer.*2.5"),
        ((X0, X1), {"n": 7}, "(?s)(?=.*7)(?=.*3)(?=.*x0)"),
        ((X0, X1), {"shape": (1,) * 17}, "more than 16"),
        ((X0.astype(np.float64), X1), {}, "`x0`.*float32.*float64"),
        ((X0[None], X1), {}, "`x0`.*rank"),
        ((X0, None), {}, "`x1`.*NoneType"),
        ((X0, "12"), {}, "`x1`.*str"),
        ((X0, [1, "2"]), {}, "`x1` holds a str"),
        ((X0, [[1], [2, 3]]), {}, "`x1`.*differ in length"),
        ((X0, [1j]), {}, "`x1`.*cannot hold"),
        ((X0, np.array(["a"])), {}, "`x1`.*<U1"),
        ((X0, np.ma.array(X1, mask=[0, 1])), {}, "`x1` is a masked array"),
        ((X0, np.zeros((1,) * 17, np.float32)), {}, "`x1` has 17 dims"),
    ],
)
def test_bad_arguments_are_named(workload, args, keywords, message):
    with pytest.raises(ArgumentError, match=message):
        workload("outer_product")(*args, **keywords)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("float32", 2.5, 2.5),
        ("float32", 0.1, np.float32(0.1)),
        ("float32", np.float64(0.1), np.float32(0.1)),
        ("float64", 10**30, 1e30),
        ("float64", np.float16(0.5), 0.5),
        ("int32", np.int64(-7), -7),
        ("int32", np.array(5, np.int32), 5),
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("int64", -(2**63), -(2**63)),
        ("bool", np.True_, True),
        ("complex64", np.complex128(1 + 2j), 1 + 2j),
    ],
)
def test_a_scalar_takes_its_parameters_type(dtype, value, expected, device):
    result = np.asarray(ECHO(value, T=dtype, device=device))
    assert_array_equal(result, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int32", 2.5),
        ("uint8", 300),
        ("uint8", -1),
        ("uint64", 2**64),
        ("int64", -(2**63) - 1),
        ("int64", 10**400),
        ("int32", float("nan")),
        ("float32", 1j),
    ],
)
def test_a_value_that_does_not_fit_is_refused_alone_and_in_a_list(dtype, value):
    with pytest.raises(ArgumentError, match=f"`x`.*{dtype}.*cannot hold"):
        ECHO(value, T=dtype)
    with pytest.raises(ArgumentError, match=f"`r`.*{dtype}.*cannot hold"):
        ADD([0], [value], T=dtype)


@pytest.mark.parametrize(
    ("args", "keywords", "expected"),
    [
        ((X1, 1), {}, np.float32([11, 21])),
        (([1, 2], X1), {}, np.float32([11, 22])),
        ((range(2), (0.5, 1)), {}, np.float64([0.5, 2])),
        (([1], [2]), {}, np.int64([3])),
        ((np.float32(1), 2.0), {}, np.array(3, np.float32)),
        (([1], [2]), {"T": np.uint8}, np.uint8([3])),
        (([2**64 - 2], [1]), {"T": np.dtype("uint64")}, np.uint64([2**64 - 1])),
    ],
)
def test_literals_follow_the_generic_type(args, keywords, expected):
    assert_array_equal(ADD(*args, **keywords, device="interp"), expected, strict=True)


def test_own_names_hide_keywords_but_not_options():
    kernel = nd_kernel(
        "(int32 out) << [] << (int32 device, int32 shape, int32 lambda):"
        "out = device + shape + lambda;"
    )
    assert kernel(device=1, shape=2, lambda_=3) == 6
    assert kernel.options(device="interp")(1, 2, **{"lambda": 4}) == 7
    assert list(inspect.signature(kernel).parameters)[:4] == ["device", "shape", "lambda_", "out"]


def test_options_leave_the_original_alone_and_yield_to_the_call(workload):
    grid = workload("mesh_grid")
    small = grid.options(shape=(1, 2))
    assert small().shape == (2, 1, 2)
    assert small(shape=(3, 1)).shape == (2, 3, 1)
    for unbound in (grid, small.options(shape=None)):
        with pytest.raises(ArgumentError, match="`n`"):
            unbound()
    for bad in ({"device": "tpu"}, {"check": 1}, {"colour": 1}, {"result": X0}):
        with pytest.raises(ArgumentError):
            grid.options(**bad)


def test_axes_mark_the_kernel(device):
    source = "(int32[n] y = x) << [i in 1:n] << (int32[n] x): y(i) += y(i-1);"
    assert nd_kernel(source, axes=[0])([1, 2, 3], out=np.int32([0] * 3), device=device)[2] == 6
    with pytest.raises(CompileError, match=r"\[race\]"):
        nd_kernel(source, axes=[1])
    with pytest.raises(ArgumentError, match="`axes`"):
        nd_kernel(source, axes=[2])
    with pytest.raises(ndkernel.Error, match="ax[ie]s"):
        nd_kernel(source, axes=[0, 1])


def test_a_compile_error_shows_its_line():
    with pytest.raises(CompileError, match=r"(?s):2:13: error:.*y\(i0\) = oops;.*\^"):
        nd_kernel("(int32[n] y) << [n] << ():\n    y(i0) = oops;")


def test_a_compiler_warning_is_a_python_warning_at_the_caller():
    with pytest.warns(ndkernel.CompileWarning, match=r"\[no-initial-value\]") as caught:
        nd_kernel("(int32 total) << [n] << (int32[n] x): total += x(i0);")
    assert [warning.filename for warning in caught] == [__file__]


def test_a_bad_index_is_raised_with_its_line_and_the_next_call_works(workload, device):
    take = workload("take").options(device=device)
    with pytest.raises(BoundsError, match=r"(?s)take.ndk:2:.*7.*x\(index\(i\)\)"):
        take(X0, [0, 7])
    assert take(X0, [2, 0]).tolist() == [3, 1]


def test_an_access_that_fails_before_launch_writes_nothing():
    kernel = nd_kernel("(float32[n] y) << [n] << (float32[m] x): y(i0) = x(i0);")
    y = np.zeros(3, np.float32)
    with pytest.raises(BoundsError):
        kernel(X1, out=y)
    assert not y.any()


def test_a_deferred_failure_is_not_lost(workload, device):
    with pytest.raises(BoundsError):
        workload("take")(X0, [7], device=device, check="deferred")
        ndkernel.synchronize()
    ndkernel.synchronize()


def test_errors_are_also_pythons_own():
    assert ArgumentError.__bases__ == (ndkernel.Error, ValueError)
    assert BoundsError.__bases__ == (ndkernel.Error, IndexError)
    assert CompileError.__bases__ == ndkernel.DeviceError.__bases__ == (ndkernel.Error,)


def test_a_file_gives_each_kernel(tmp_path):
    path = tmp_path / "physique é.ndk"
    path.write_bytes(("\ufeff// é" + TWO_KERNELS).replace("\n", "\r\n").rstrip().encode())
    kernels = load(path)
    assert list(kernels) == ["up", "down"]
    assert (kernels.up([1], device="interp"), kernels["down"]([1], device="interp")) == (2, 0)
    with pytest.raises(AttributeError, match="no kernel `left`; it has up, down"):
        kernels.left()


def test_a_string_of_several_kernels_needs_a_name():
    assert nd_kernel(TWO_KERNELS, name="down")([1], device="interp") == 0
    with pytest.raises(ArgumentError, match="up, down"):
        nd_kernel(TWO_KERNELS)


def test_a_path_given_as_source_points_to_load():
    with pytest.raises(ArgumentError, match=r"`load\('warm.ndk'\)` reads a file"):
        nd_kernel("warm.ndk")


def test_text_that_is_not_code_is_named(tmp_path):
    with pytest.raises(CompileError, match="2212"):
        nd_kernel("(int32 y) << [] << (): y = −1;")
    path = tmp_path / "wide.ndk"
    path.write_text(TWO_KERNELS, encoding="utf-16")
    with pytest.raises(CompileError, match="UTF-16"):
        load(path)


def test_how_a_file_is_saved_moves_no_line_or_column(tmp_path, device):
    path = tmp_path / "résumé.ndk"
    lines = ["// déjà", "kernel k(int32 y) << [] << (int32[n] x):", "\t/* é */ y = x(x(0));"]
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    kernel = load(path).k
    assert kernel([1, 7], device=device) == 7
    with pytest.raises(ndkernel.BoundsError) as caught:
        kernel([2, 7], device=device)
    place, *shown = str(caught.value).split("\n")
    assert place.startswith(f"{path}:3:14: error: index 2")
    assert shown == [lines[2], "\t" + 12 * " " + "^"]


def test_help_and_repr_show_the_signature(workload):
    outer = workload("outer_product")
    assert "float32[n] x0" in repr(outer)
    assert "check='deferred'" in repr(outer.options(check="deferred"))
    assert "outer_product(x0, x1, *, result=None" in pydoc.render_doc(outer)


def test_explain_runs_nothing_and_needs_no_gpu(workload):
    outer = workload("outer_product")
    y = np.zeros((3, 2), np.float32)
    on_gpu = outer.explain(X0, X1, out=y, device="cuda")
    assert "parallel" in on_gpu and "block" in on_gpu
    assert on_gpu != outer.explain(X0, X1) and "parallel" in outer.explain()
    assert not y.any()


def test_without_arrays_the_result_is_numpy_or_on_the_gpu(workload, device):
    grid = workload("mesh_grid")(shape=(2, 3), device=device)
    assert type(grid) is (ndkernel.Array if device == "cuda" else np.ndarray)
    assert_array_equal(grid, np.mgrid[:2, :3])


def test_a_missing_gpu_is_explained(run_python):
    script = """
        import ndkernel
        try:
            ndkernel.nd_kernel("(int32 y) << [] << (): y = 1;")(device="cuda")
        except ndkernel.DeviceError as error:
            print(error)
    """
    assert "GPU" in run_python(script, CUDA_VISIBLE_DEVICES="").stdout
