"""Values worked out from the specification, where the two other runtimes differ or lack it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from onnx import numpy_helper
from oracles import ML, declare, floats, graph_of, ints, model_of, node, run

RAMP = floats([[[1, 2, 3, 4, 5]]])


def test_same_padding_of_a_transposed_convolution_multiplies_the_size_by_the_stride():
    (y,) = run(
        "ConvTranspose",
        [floats([[[1, 2]]]), floats([[[1, 10]]])],
        strides=[3],
        auto_pad="SAME_UPPER",
    )
    assert_array_equal(y, [[[1, 10, 0, 2, 20, 0]]])


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_counts_the_dilation(mode):
    assert_array_equal(
        run("MaxPool", [RAMP], kernel_shape=[3], dilations=[2], auto_pad=mode)[0],
        [[[3, 4, 5, 4, 5]]],
    )
    (y,) = run("Conv", [RAMP, floats([[[1, 10]]])], dilations=[3], auto_pad=mode)
    assert_array_equal(y, [[[30, 41, 52, 3, 4] if mode == "SAME_UPPER" else [20, 30, 41, 52, 3]]])


def test_the_overhang_of_ceil_mode_is_not_counted_as_padding():
    attributes = {
        "kernel_shape": [3],
        "strides": [3],
        "pads": [1, 1],
        "ceil_mode": 1,
        "count_include_pad": 1,
    }
    assert_allclose(
        run("AveragePool", [floats([[[3, 3, 3, 3, 3, 3]]])], **attributes)[0], [[[2, 3, 1.5]]]
    )


def test_the_index_of_a_maximum_is_never_in_the_padding():
    _, indices = run(
        "MaxPool", [np.zeros((1, 1, 3), np.uint8)], outputs=2, kernel_shape=[2], pads=[1, 1]
    )
    assert_array_equal(indices, [[[0, 0, 1, 2]]])


def test_a_scale_gives_the_size_that_its_decimal_value_would():
    assert run("Resize", [np.ones((1, 10), np.float32), None, floats([1, 0.7])])[0].shape == (1, 7)


def test_softmax_before_opset_13_spans_the_trailing_axes():
    x = np.zeros((1, 2, 4), np.float32)
    assert_allclose(run("Softmax", [x], opset=12)[0], x + 1 / 8)
    assert_allclose(run("Softmax", [x], opset=13)[0], x + 1 / 4)


def test_a_backward_slice_clamps_its_start_into_the_axis():
    assert_array_equal(run("Slice", [RAMP[0, 0], ints([-9]), ints([-9]), None, ints([-1])])[0], [1])


def test_log_sum_exp_survives_large_and_infinite_terms():
    x = floats([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]])
    assert_allclose(
        run("ReduceLogSumExp", [x, ints([1])], keepdims=0)[0], [1000 + np.log(2), -np.inf, np.inf]
    )


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("MaxPool", {"kernel_shape": [5]}),
        ("GlobalMaxPool", {}),
        ("ReduceMin", {}),
        ("Relu", {}),
        ("Clip", {}),
    ],
)
def test_nan_reaches_the_output(operator, attributes):
    assert (
        np.isnan(
            run(operator, [np.where(RAMP == 3, np.float32("nan"), RAMP)], **attributes)[0]
        ).sum()
        == 1
    )


@pytest.mark.seeds(1)
@pytest.mark.parametrize("operator", ["RNN", "GRU", "LSTM"])
def test_the_batch_first_layout_transposes_a_recurrent_layer(draw, operator):
    width = {"RNN": 4, "GRU": 12, "LSTM": 16}[operator]
    x, w, r, h = (
        draw.tensor(*shape) for shape in ([5, 3, 2], [2, width, 2], [2, width, 4], [2, 3, 4])
    )
    settings = {"outputs": 2, "hidden_size": 4, "direction": "bidirectional"}
    y, last = run(operator, [x, w, r, None, None, h], **settings)
    turned = run(
        operator, [x.swapaxes(0, 1), w, r, None, None, h.swapaxes(0, 1)], layout=1, **settings
    )
    assert_allclose(turned[0], y.transpose(2, 0, 1, 3), atol=1e-5)
    assert_allclose(turned[1], last.swapaxes(0, 1), atol=1e-5)


def stump(mode, split, **attributes):
    """Gives 1 where the test holds, and 0 elsewhere."""
    tensors = {
        "nodes_modes": np.uint8([mode]),
        "nodes_splits": split,
        "leaf_weights": split * 0 + [1, 0],
    }
    tensors = {name: numpy_helper.from_array(value) for name, value in tensors.items()}
    links = {
        "nodes_truenodeids": [0],
        "nodes_falsenodeids": [1],
        "nodes_trueleafs": [1],
        "nodes_falseleafs": [1],
    }
    rest = {"tree_roots": [0], "nodes_featureids": [0], "leaf_targetids": [0, 0], "n_targets": 1}
    return {"domain": ML, **tensors, **links, **rest, **attributes}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_comparison_in_a_tree_is_exact_next_to_its_threshold(dtype):
    split = np.float64([0.1])
    x = np.array(
        [np.nextafter(dtype(0.1), dtype(0)), 0.1, np.nextafter(dtype(0.1), dtype(1)), np.inf], dtype
    )
    tests = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal]
    for mode, test in enumerate(tests):
        assert_array_equal(
            run("TreeEnsemble", [x[:, None]], **stump(mode, split))[0][:, 0], test(x, split)
        )


def test_a_tree_tests_membership_of_a_set():
    members, x = np.float64([7, 1, 4, 2, 9, np.nan]), np.arange(11.0)
    tree = stump(6, np.float64([0]), membership_values=numpy_helper.from_array(members))
    assert_array_equal(run("TreeEnsemble", [x[:, None]], **tree)[0][:, 0], np.isin(x, members))


def test_attention_hides_keys_outside_its_window_and_after_its_cap():
    q, v = np.zeros((1, 1, 3, 2), np.float32), floats([[[[1], [2], [6]]]])
    assert_allclose(
        run("Attention", [q, q, v], opset=25, left_window_size=1, is_causal=1)[0].ravel(),
        [1, 1.5, 4],
    )
    assert_allclose(
        run("Attention", [q, q, v], opset=23, softcap=1.0, is_causal=1)[0].ravel(),
        [1, 1.5, 3],
        1e-6,
    )
    assert_array_equal(run("Attention", [q, q, v, np.zeros((3, 3), bool)], opset=23)[0], 0 * v)


def test_small_arguments_keep_their_digits_in_log1p_and_expm1():
    x = floats([0, 1e-30, 1e-8, -1e-5, 0.3, -0.9, -1, 2, 50, np.inf])
    with np.errstate(divide="ignore"):
        assert_allclose(run("Log1p", [x], opset=29)[0], np.log1p(x), rtol=1e-6)
    assert_allclose(run("Expm1", [x], opset=29)[0], np.expm1(x), rtol=1e-6)


@pytest.mark.seeds(1)
def test_what_opsets_27_to_29_changed(draw):
    a, b, w = draw.tensor(2, 3, 4), draw.tensor(2, 3, 4), draw.tensor(4, 5)
    assert_allclose(run("Gemm", [a, w], opset=29)[0], a @ w, atol=1e-5)
    assert_allclose(run("Gemm", [a[0, 0], w], opset=29)[0], a[0, 0] @ w, atol=1e-5)
    assert_allclose(run("SwiGLU", [a, b], opset=28)[0], a / (1 + np.exp(-a)) * b, atol=1e-5)
    assert_allclose(run("GeGLU", [a, b], opset=29)[0], run("Gelu", [a])[0] * b, atol=1e-5)
    assert_allclose(run("Mod", [a, b], opset=28)[0], np.mod(a, b), atol=1e-5)
    assert_allclose(
        run("HammingWindow", [ints(9)], opset=29, periodic=0)[0], np.hamming(9), atol=1e-6
    )
    normalised = run("MeanVarianceNormalization", [w], opset=29, axes=[0, 1], epsilon=0.5)[0]
    assert_allclose(normalised, (w - w.mean()) / (w.std() + 0.5), atol=1e-5)
    image = draw.tensor(1, 2, 4, 4)
    packed = run("SpaceToDepth", [image], opset=28, blocksize=2, mode="CRD")
    assert_array_equal(run("DepthToSpace", packed, blocksize=2, mode="CRD")[0], image)
    assert_array_equal(
        run("BitShift", [np.int8([-8, -8, 8]), np.int8([1, 9, -1])], opset=28, direction="RIGHT")[
            0
        ],
        [-4, -1, 0],
    )


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("operator", "parameters", "attributes"),
    [
        ("Conv", [np.ones((3, 2, 3, 3), np.float32)], {}),
        ("ConvTranspose", [np.ones((2, 3, 3, 3), np.float32)], {"strides": [2, 2]}),
        ("MaxPool", [], {"kernel_shape": [2, 2], "outputs": 2}),
        ("AveragePool", [], {"kernel_shape": [3, 3], "pads": [1] * 4}),
        ("GlobalAveragePool", [], {}),
        ("Resize", [None, floats([1, 1, 2, 2])], {"mode": "cubic"}),
        ("Pad", [ints([0, 0, 1, 1] * 2)], {"mode": "reflect"}),
        ("Softmax", [], {"opset": 11}),
        ("LayerNormalization", [np.ones(4, np.float32)], {}),
        ("GroupNormalization", [floats([1, 1])] * 2, {"num_groups": 2}),
        ("Reshape", [ints([0, -1])], {}),
        ("DepthToSpace", [], {"blocksize": 1}),
        ("TopK", [ints([2])], {"outputs": 2}),
        ("Einsum", [np.ones((4, 3), np.float32)], {"equation": "...i,ij"}),
    ],
)
def test_an_empty_batch_gives_an_empty_result(operator, parameters, attributes, dynamic):
    one, none = (
        run(
            operator,
            [np.ones((n, 2, 4, 4), np.float32), *parameters],
            dynamic=dynamic,
            **attributes,
        )
        for n in (1, 0)
    )
    assert [y.shape for y in none] == [(0, *y.shape[1:]) for y in one]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_recurrent_layer_without_steps_keeps_its_state(dynamic):
    x, w, r, h = (
        np.ones(shape, np.float32) for shape in ([0, 3, 2], [1, 12, 2], [1, 12, 4], [1, 3, 4])
    )
    y, last = run("GRU", [x, w, r, None, None, h], outputs=2, dynamic=dynamic)
    assert y.shape == (0, 1, 3, 4)
    assert_array_equal(last, h)


@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize("transform", ["align_corners", "tf_crop_and_resize"])
def test_a_resize_between_corners_ends_on_the_last_input(transform, opset):
    inputs = [RAMP, floats([0, 0, 0, 1, 1, 1]), floats([1, 1, 0.7])]
    (y,) = run(
        "Resize", inputs, opset=opset, mode="linear", coordinate_transformation_mode=transform
    )
    assert_array_equal(y, [[[1, 3, 5]]])


def test_the_indices_of_an_unpool_count_in_its_output_shape():
    inputs = [floats([[[[7]]]]), ints([[[[4]]]]), ints([1, 1, 3, 3])]
    (y,) = run("MaxUnpool", inputs, kernel_shape=[2, 2], strides=[2, 2])
    assert_array_equal(y[0, 0], np.diag([0, 7, 0]))


@pytest.mark.parametrize("opset", [23, 24, 25])
def test_attention_caps_its_scores_and_then_masks_them(opset):
    q, mask = floats([[[[1], [3]]]]), floats([[0, -1], [2, 0]])
    scores = floats([[1, 3], [3, 9]])
    steps = [scores, 2 * np.tanh(scores / 2), 2 * np.tanh(scores / 2) + mask]
    for mode, expected in enumerate(steps):
        settings = {"opset": opset, "outputs": 4, "softcap": 2.0, "qk_matmul_output_mode": mode}
        assert_allclose(run("Attention", [q, q, q, mask], **settings)[3][0, 0], expected, 1e-6)


def test_a_quantised_product_saturates():
    one, zero = floats(1), np.int8(0)
    inputs = [np.int8([[100], [-100]]), one, zero, np.int8([[2]]), one, zero, one, zero]
    assert_array_equal(run("QLinearMatMul", inputs)[0], [[127], [-128]])


def reshaping(order, offsets=(0, 0)):
    """Reshapes a matrix to its own sizes in that order, plus the offsets."""
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape,order", "sizes"),
        node("Add", "sizes,offsets", "target"),
        node("Reshape", "x,target", "y"),
    ]
    constants = {"order": ints(order), "offsets": ints(offsets)}
    graph = graph_of(nodes, [declare("x", floats([[0]]), is_dynamic=True)], ["y"], constants)
    engine = tenon.Engine(model_of(graph).SerializeToString())
    return lambda *shape: engine.run({"x": np.ones(shape, np.float32)})["y"].shape


def test_a_computed_zero_or_minus_one_means_in_a_reshape_what_a_stored_one_does():
    square = reshaping([0, 0])
    assert [square(2, 2), square(0, 3)] == [(2, 2), (0, 3)]
    assert reshaping([0, 1], [0, -4])(2, 3) == (2, 3)


def test_an_empty_batch_may_move_to_another_axis():
    assert reshaping([1, 0])(0, 3) == (3, 0)
