"""Operators that reshape, pick, move and reduce elements, with random shapes and attributes."""

import numpy as np
import pytest

from oracles import check, check_calls, floats, ints, run, single_node

TYPES = [np.float32, np.float32, np.float64, np.int32, np.int64]


def check_moved(operator, x, since, opset, moved, **attributes):
    """For settings that are attributes before opset `since`, and inputs from then on."""
    if opset < since:
        check(operator, [x], opset=opset, **moved, **attributes)
    else:
        inputs = [None if value is None else ints(value) for value in moved.values()]
        check(operator, [x, *inputs], opset=opset, **attributes)


@pytest.mark.seeds(120)
def test_slice(draw):
    opset = draw.one_of(9, 10, 13)
    x = draw.tensor(*draw.shape(smallest=draw.one_of(0, 1, 1, 3)))
    axes = draw.axes(x.ndim, signed=opset > 10)
    ends = [-(2**63), 2**63 - 2, -(2**31), 2**31 - 2, *range(-6, 7)]
    moved = {name: [draw.one_of(*ends) for _ in axes] for name in ("starts", "ends")} | {
        "axes": axes
    }
    if opset >= 10:
        moved["steps"] = [draw.one_of(1, 1, 2, 3, -1, -2) for _ in axes]
    check_moved("Slice", x, 10, opset, moved)


@pytest.mark.seeds(60)
def test_pad(draw):
    opset = draw.one_of(7, 11, 19)
    mode = draw.one_of("constant", "edge", "reflect", *(["wrap"] if opset >= 19 else []))
    x = draw.tensor(*draw.shape(smallest=4))
    pads = draw.integers(-1, 1, 2 * x.ndim) if draw.flag() else draw.integers(0, 7, 2 * x.ndim)
    if opset < 11:
        check("Pad", [x], opset=opset, mode=mode, pads=np.minimum(pads, 3), value=1.5)
    elif mode == "reflect" and max(pads) > 1:
        # Neither oracle reflects more than once.
        expected = np.pad(x, np.reshape(pads, (2, -1)).T, mode)
        for settings in ({"fed": 1}, {"dynamic": True}):
            (y,) = run("Pad", [x, ints(pads)], opset=opset, mode=mode, **settings)
            np.testing.assert_array_equal(y, expected)
    else:
        check("Pad", [x, ints(pads), draw.one_of(None, floats(1.5))], opset=opset, mode=mode)


REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


@pytest.mark.seeds(20)
@pytest.mark.parametrize("kind", REDUCTIONS.split())
def test_reductions(draw, kind):
    opset = draw.one_of(7, 11, 13, 18)
    dtype = np.float32 if "Log" in kind else draw.one_of(*TYPES[: 3 if opset < 13 else 4])
    shape = draw.shape(smallest=0 if opset == 18 and kind != "Mean" else 1)
    x = draw.tensor(*shape, dtype=dtype)
    if kind in ("LogSum", "Prod"):
        x = np.sign(x) if kind == "Prod" and dtype == np.int32 else np.abs(x)
    moved = {"axes": draw.one_of(None, draw.axes(x.ndim, opset >= 11), draw.axes(x.ndim, False))}
    check_moved("Reduce" + kind, x, 13 if kind == "Sum" else 18, opset, moved, keepdims=draw.flag())


@pytest.mark.parametrize("operator", ["ArgMax", "ArgMin"])
def test_positions_of_extremes_with_ties(draw, operator):
    x = draw.tensor(*draw.shape()).round()
    check(
        operator, [x], axis=draw.axis(x.ndim), keepdims=draw.flag(), select_last_index=draw.flag()
    )


def test_top_k_with_ties(draw):
    x = draw.tensor(*draw.shape(), dtype=draw.one_of(*TYPES)).round()
    axis = draw.axis(x.ndim)
    k = draw.integer(1, x.shape[axis])
    check("TopK", [x, ints([k])], outputs=2, axis=axis, largest=draw.flag())
    check("TopK", [x.astype(np.float32)], opset=9, outputs=2, axis=axis % x.ndim, k=k)


def test_cumulative_sums(draw):
    x = draw.tensor(*draw.shape(), dtype=draw.one_of(*TYPES))
    check("CumSum", [x, ints(draw.axis(x.ndim))], exclusive=draw.flag(), reverse=draw.flag())


@pytest.mark.seeds(24)
def test_gathers(draw):
    x = draw.tensor(*draw.shape(), dtype=draw.one_of(*TYPES, np.bool_, np.float16))
    axis = draw.axis(x.ndim)
    size = x.shape[axis]
    check("Gather", [x, draw.indices(-size, size - 1, *draw.shape(0, 2, smallest=0))], axis=axis)
    shape = [draw.integer(1, n) for n in x.shape]
    check("GatherElements", [x, draw.indices(-size, size - 1, *shape).astype(np.int32)], axis=axis)
    batch = draw.integer(0, x.ndim - 1)
    sizes, outer = x.shape[batch : draw.integer(batch + 1, x.ndim)], draw.shape(1, 2)
    tuples = np.stack([draw.indices(-n, n - 1, *x.shape[:batch], *outer) for n in sizes], -1)
    check("GatherND", [x, tuples], batch_dims=batch)


@pytest.mark.seeds(24)
def test_scatters(draw):
    x = draw.tensor(*draw.shape())
    axis, reduction = draw.axis(x.ndim), draw.one_of("none", "add", "mul", "max", "min")
    shape = [draw.integer(1, n) for n in x.shape]
    indices = draw.indices(-x.shape[axis], x.shape[axis] - 1, *shape)
    check("ScatterElements", [x, indices, draw.tensor(*shape)], axis=axis, reduction=reduction)
    length, outer = draw.integer(1, x.ndim), draw.shape(1, 2)
    tuples = np.stack([draw.indices(-n, n - 1, *outer) for n in x.shape[:length]], -1)
    check("ScatterND", [x, tuples, draw.tensor(*outer, *x.shape[length:])], reduction=reduction)


@pytest.mark.seeds(30)
def test_reshaping(draw):
    opset = draw.one_of(7, 11, 13, 21)
    x = draw.tensor(*draw.shape(2, 4))
    target = draw.one_of([0, -1], [-1], [-1, x.shape[-1], 1], [0, 0, -1], list(x.shape[::-1]))
    check("Reshape", [x, ints(target)], opset=opset)
    check("Flatten", [x], opset=opset, axis=draw.integer(-x.ndim * (opset >= 11), x.ndim))
    check("Transpose", [x], opset=opset, perm=draw.one_of(None, draw.axes(x.ndim, False, x.ndim)))
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    check_moved("Squeeze", x, 13, opset, {"axes": ones[1:] or None})
    check_moved("Unsqueeze", x, 13, opset, {"axes": draw.axes(x.ndim + 2, opset >= 11, 2)[:2]})
    check("Shape", [x], start=draw.integer(-5, 5), end=draw.one_of(None, draw.integer(-5, 5)))


@pytest.mark.seeds(24)
def test_joining_splitting_and_repeating(draw):
    opset = draw.one_of(8, 11, 13, 18)
    shape = draw.shape()
    axis, lengths = draw.axis(len(shape), opset >= 11), draw.integers(0, 3, 3)
    parts = [
        draw.tensor(*np.where(np.arange(len(shape)) == axis % len(shape), n, shape))
        for n in lengths
    ]
    check("Concat", parts, opset=opset, axis=axis)
    check_moved(
        "Split", np.concatenate(parts, axis), 13, opset, {"split": lengths}, outputs=3, axis=axis
    )
    check("Split", [draw.tensor(2, draw.integer(5, 9))], outputs=3, num_outputs=3, axis=1)
    x = draw.tensor(*shape)
    check("Tile", [x, ints(draw.integers(0, 3, x.ndim))], opset=opset)
    check(
        "Expand", [x, ints([2, *(draw.one_of(1, 3 if n == 1 else n) for n in shape)])], opset=opset
    )


def test_rearranging(draw):
    x = draw.tensor(2, 36, 6, 6)
    check("DepthToSpace", [x], blocksize=draw.integer(1, 3), mode=draw.one_of("DCR", "CRD"))
    check("SpaceToDepth", [x], blocksize=draw.integer(1, 3))
    check("CenterCropPad", [x, ints(draw.integers(1, 9, 2))], axes=[-1, 2])
    check("Trilu", [draw.tensor(*draw.shape(2)), ints(draw.integer(-4, 4))], upper=draw.flag())
    time = draw.flag()
    inputs = [draw.tensor(4, 4, 2), draw.indices(1, 4, 4)]
    check("ReverseSequence", inputs, time_axis=time, batch_axis=1 - time)


def test_generated_tensors(draw):
    for dtype in (np.int64, np.int32, np.float32):
        numbers = [*draw.integers(-9, 9, 2), draw.one_of(1, 2, -1, -3)]
        check("Range", [np.array(n, dtype) for n in numbers])
    check("EyeLike", [draw.tensor(*draw.shape(2, 2))], k=draw.integer(-3, 3))
    check("OneHot", [draw.indices(-5, 5, 2, 3), ints(4), floats([2, 7])], axis=draw.axis(3))


def test_sizes_that_depend_on_data(draw):
    x = draw.tensor(*draw.shape()).round() + np.float32(0)
    axis = draw.one_of(None, draw.axis(x.ndim))
    check("NonZero", [x])
    check("Unique", [x], outputs=4, axis=axis, sorted=draw.flag())
    check("Compress", [x, draw.tensor(x.size if axis is None else x.shape[axis]) > 0], axis=axis)


@pytest.mark.parametrize("fed", [0, None], ids=["stored", "fed"])
@pytest.mark.parametrize("repeats", [1, 200])
def test_any_byte_but_zero_is_true(fed, repeats):
    raw = np.tile(np.uint8([0, 1, 2, 13, 0, 128, 255, 254]), repeats)
    a, b, x = raw.view(bool), np.roll(raw, 1).view(bool), np.arange(raw.size, dtype=np.float32)
    p, q = raw != 0, np.roll(raw, 1) != 0
    for operator, inputs, attributes, expected in [
        ("NonZero", [a], {}, np.nonzero(p)),
        ("Compress", [x, a], {}, x[p]),
        ("Not", [a], {}, ~p),
        ("And", [a, b], {}, p & q),
        ("Or", [a, b], {}, p | q),
        ("Xor", [a, b], {}, p ^ q),
        ("Equal", [a, b], {}, p == q),
        ("Where", [a, x, -x], {}, np.where(p, x, -x)),
        ("Cast", [a], {"to": 1}, p),
        ("Cast", [a], {"to": 2}, p),
        ("Cast", [a], {"to": 7}, p),
        ("ReduceMin", [a.reshape(-1, 2), ints([1])], {"keepdims": 0}, p.reshape(-1, 2).all(1)),
        ("Unique", [a], {}, [False, True]),
    ]:
        [result] = run(operator, inputs, fed=fed, **attributes)
        np.testing.assert_array_equal(result, expected, operator)


@pytest.mark.seeds(3)
def test_settings_may_change_from_call_to_call(draw):
    x = draw.tensor(3, 4, 5)

    def vary(operator, make, **attributes):
        model, _ = single_node(operator, [x, *make()], dynamic=True, **attributes)
        check_calls(model, [{f"x{i}": v for i, v in enumerate([x, *make()])} for _ in range(15)])

    vary("Slice", lambda: [draw.indices(-7, 7, 1), draw.indices(-7, 7, 1), draw.indices(-3, 2, 1)])
    vary("ReduceSum", lambda: [ints(draw.axes(3))], keepdims=0)
    vary(
        "Reshape", lambda: [ints(draw.one_of([0, -1], [6, 10], [60], [2, 0, -1][::2], [-1, 0, 3]))]
    )
    vary("Pad", lambda: [draw.indices(-1, 2, 6)])
    vary("Tile", lambda: [draw.indices(0, 2, 3)])
    vary("TopK", lambda: [draw.indices(0, 5, 1)], outputs=2)
    vary("Add", lambda: [draw.tensor(*(draw.one_of(1, n) for n in x.shape))])
