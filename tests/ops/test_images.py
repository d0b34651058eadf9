"""Convolutions, pools, resizing and sampling, with random attributes."""

import numpy as np
import pytest

import tenon
from oracles import check, check_calls, floats, ints, run, single_node


def sliding(draw, rank, dilates=True):
    """An image size and the attributes of a window that fits in it."""
    kernel = draw.integers(1, 4, rank)
    attributes = {"kernel_shape": kernel, "strides": draw.integers(1, 3, rank)}
    dilations = [1] * rank
    if draw.flag():
        attributes["pads"] = [draw.integer(0, taps - 1) for taps in kernel * 2]
        if dilates:
            dilations = attributes["dilations"] = draw.integers(1, 3, rank)
    else:
        attributes["auto_pad"] = draw.one_of("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    spans = [(taps - 1) * step + 1 for taps, step in zip(kernel, dilations, strict=True)]
    return [span + draw.integer(0, 9 - 2 * rank) for span in spans], attributes


@pytest.mark.seeds(120)
def test_conv(draw):
    size, attributes = sliding(draw, draw.one_of(1, 2, 2, 3))
    groups, channels, filters = (draw.one_of(1, 1, 2, 3, 17) for _ in range(3))
    x = draw.tensor(draw.integer(1, 2), groups * channels, *size)
    weights = draw.tensor(groups * filters, channels, *attributes["kernel_shape"]) / 4
    bias = draw.one_of(None, draw.tensor(groups * filters))
    check("Conv", [x, weights, bias], opset=draw.one_of(7, 11, 22), group=groups, **attributes)


@pytest.mark.seeds(120)
def test_conv_transpose(draw):
    rank = draw.one_of(1, 2, 2, 3)
    size, attributes = sliding(draw, rank)
    kernel, strides = attributes["kernel_shape"], attributes["strides"]
    groups, channels, filters = draw.integers(1, 3, 3)
    if attributes.get("auto_pad", "").startswith("SAME"):
        attributes["strides"] = list(map(min, kernel, strides))
    elif "pads" in attributes or draw.flag():
        attributes["output_padding"] = [draw.integer(0, stride - 1) for stride in strides]
    elif attributes["auto_pad"] == "NOTSET":
        full = [(n - 1) * s + k for n, s, k in zip(size, strides, kernel, strict=True)]
        attributes["output_shape"] = [
            n - draw.integer(0, k - 1) for n, k in zip(full, kernel, strict=True)
        ]
    x = draw.tensor(draw.integer(1, 2), groups * channels, *size)
    weights = draw.tensor(groups * channels, filters, *kernel)
    bias = draw.one_of(None, draw.tensor(groups * filters))
    check(
        "ConvTranspose", [x, weights, bias], opset=draw.one_of(11, 22), group=groups, **attributes
    )


@pytest.mark.seeds(50)
@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "LpPool"])
def test_pools(draw, operator):
    opset = draw.one_of(8, 19, 22)
    size, attributes = sliding(draw, draw.integer(1, 3), dilates=opset > 8)
    if opset > 8 and "pads" in attributes:
        attributes["ceil_mode"] = draw.flag()
    if attributes.get("auto_pad", "").startswith("SAME"):
        attributes["strides"] = list(map(min, attributes["kernel_shape"], attributes["strides"]))
    attributes |= {
        "MaxPool": {"outputs": draw.integer(1, 2), "storage_order": draw.flag()},
        "AveragePool": {"count_include_pad": draw.flag()},
        "LpPool": {"p": draw.integer(1, 3)},
    }[operator]
    check(operator, [draw.tensor(2, draw.one_of(1, 3, 19), *size)], opset=opset, **attributes)


@pytest.mark.parametrize("operator", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
def test_global_pools(draw, operator):
    check(operator, [draw.tensor(*draw.shape(3, 5))], opset=draw.one_of(7, 21))


TRANSFORMS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.seeds(200)
def test_resize(draw):
    opset = draw.one_of(11, 13, 19, 19)
    x = draw.tensor(draw.integer(1, 2), draw.integer(1, 3), *draw.integers(1, 8, 2))
    mode = draw.one_of("nearest", "linear", "cubic")
    later = ["half_pixel_symmetric"] if opset >= 19 else []
    transform = draw.one_of(*TRANSFORMS, "tf_crop_and_resize", *later)
    attributes = {"mode": mode, "coordinate_transformation_mode": transform}
    if mode == "nearest":
        attributes["nearest_mode"] = draw.one_of(
            "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
        )
    elif transform != "tf_crop_and_resize":
        attributes["antialias"] = draw.flag() if opset >= 19 else None
        if mode == "cubic":
            attributes |= {
                "exclude_outside": draw.flag(),
                "cubic_coeff_a": draw.one_of(-0.5, -0.75),
            }
    region = floats([]) if opset == 11 else None
    if transform == "tf_crop_and_resize":
        region = floats(
            [0, 0, *draw.random.uniform(-0.2, 0.4, 2), 1, 1, *draw.random.uniform(0.6, 1.2, 2)]
        )
        attributes["extrapolation_value"] = 7.0
    if transform == "tf_crop_and_resize" or draw.flag():
        target = [
            floats([]) if opset == 11 else None,
            ints([*x.shape[:2], *draw.integers(2, 12, 2)]),
        ]
    else:
        scales = [
            draw.one_of(1, 2, 3, 1.5, 2.3, *([0.5, 0.7] if n > 3 else [])) for n in x.shape[2:]
        ]
        target = [floats([1, 1, *scales])]
    check("Resize", [x, region, *target], opset=opset, atol=1e-4, **attributes)


@pytest.mark.parametrize(
    ("size", "rounding"), [(7, "ceil"), (3, "floor"), (4, "round_prefer_ceil")]
)
@pytest.mark.parametrize("scale", [1.1, 1.3, 1.9, 2.3])
def test_a_symmetric_resize_takes_its_middle_from_the_middle(size, rounding, scale):
    x = np.arange(size, dtype=np.float32).reshape(1, 1, 1, size)
    settings = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": rounding}
    (y,) = run("Resize", [x, None, floats([1, 1, 1, scale])], opset=19, **settings)
    middle = y.ravel()[(y.size - 1) // 2 : y.size // 2 + 1]
    assert middle[0] <= size // 2 <= middle[-1]


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_resize_along_chosen_axes(draw, policy):
    inputs = [draw.tensor(1, 2, *draw.integers(4, 7, 2)), None, None, ints(draw.integers(3, 12, 2))]
    axes = draw.one_of([2, 3], [3, 2])
    check("Resize", inputs, opset=19, mode="linear", axes=axes, keep_aspect_ratio_policy=policy)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(draw, mode):
    x = draw.tensor(1, 2, *draw.integers(2, 7, 2))
    scales = [1.0, 1.0, draw.one_of(1.0, 2.0, 2.5), draw.one_of(1.5, 3.0)]
    check("Upsample", [x], opset=7, mode=mode, scales=scales)
    check("Upsample", [x, floats(scales)], opset=9, mode=mode)
    check("Resize", [x, floats([1, 1, draw.one_of(0.5, 0.6), scales[3]])], opset=10, mode=mode)


@pytest.mark.parametrize(
    ("operator", "parameters", "attributes"),
    [
        ("Conv", [(4, 3, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 3]}),
        ("ConvTranspose", [(3, 2, 3, 4)], {"strides": [2, 2], "pads": [1, 1, 0, 2]}),
        ("MaxPool", [], {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1}),
        ("AveragePool", [], {"kernel_shape": [3, 3], "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ("Resize", [None, floats([1, 1, 2, 1.5])], {"mode": "linear"}),
        ("Resize", [None, floats([1, 1, 2, 2])], {"mode": "nearest"}),
        ("Pad", [ints([0, 0, 1, 2, 0, 0, 2, 1])], {"mode": "reflect"}),
    ],
)
@pytest.mark.seeds(1)
def test_one_plan_serves_every_image_size(draw, operator, parameters, attributes):
    stored = [draw.tensor(*each) if isinstance(each, tuple) else each for each in parameters]
    model, _ = single_node(
        operator, [draw.tensor(1, 3, 4, 4), *stored], fed=1, dynamic=True, **attributes
    )
    assert tenon.Engine(model.SerializeToString()).plan.pending == ""
    check_calls(
        model,
        [{"x0": draw.tensor(draw.integer(1, 3), 3, *draw.integers(3, 14, 2))} for _ in range(12)],
    )


@pytest.mark.seeds(50)
def test_grid_sample(draw):
    mode = draw.one_of("linear", "nearest", "cubic")
    rank = 2 if mode == "cubic" else draw.integer(2, 3)
    inputs = [
        draw.tensor(2, 3, *draw.integers(2, 5, rank)),
        draw.tensor(2, *draw.integers(1, 4, rank), rank),
    ]
    outside = draw.one_of("zeros", "border", "reflection")
    check(
        "GridSample", inputs, opset=20, mode=mode, padding_mode=outside, align_corners=draw.flag()
    )


def test_affine_grid(draw):
    rank = draw.integer(2, 3)
    inputs = [draw.tensor(2, rank, rank + 1), ints([2, 3, *draw.integers(2, 5, rank)])]
    check("AffineGrid", inputs, opset=20, align_corners=draw.flag())


def test_deform_conv(draw):
    groups, parts = draw.integers(1, 2, 2)
    inputs = [draw.tensor(2, 4, 5, 6), draw.tensor(2 * groups, 4 // groups, 2, 3)]
    inputs += [
        draw.tensor(2, parts * 12, 3, 3),
        draw.tensor(2 * groups),
        draw.tensor(2, parts * 6, 3, 3),
    ]
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    check(
        "DeformConv",
        inputs[: draw.integer(3, 5)],
        opset=19,
        group=groups,
        offset_group=parts,
        **attributes,
    )


def test_col2im(draw):
    rank = draw.integer(2, 3)
    block, strides, dilations = (ints(draw.integers(1, 2, rank)) for _ in range(3))
    image, pads = ints(draw.integers(3, 5, rank)), ints(draw.integers(0, 1, 2 * rank))
    blocks = (image + pads[:rank] + pads[rank:] - dilations * (block - 1) - 1) // strides + 1
    inputs = [draw.tensor(2, 2 * block.prod(), blocks.prod()), image, block]
    check("Col2Im", inputs, strides=strides, dilations=dilations, pads=pads)


@pytest.mark.seeds(24)
def test_roi_align(draw):
    corners = np.sort(draw.random.uniform(-2, 14, (4, 2, 2)), axis=1).reshape(4, 4)
    inputs = [draw.tensor(2, 3, 6, 7), floats(corners), draw.indices(0, 1, 4)]
    attributes = {"mode": draw.one_of("avg", "max"), "sampling_ratio": draw.integer(0, 2)}
    opset = draw.one_of(10, 16)
    check(
        "RoiAlign",
        inputs,
        opset=opset,
        output_height=2,
        output_width=3,
        spatial_scale=0.5,
        **attributes,
    )


def test_non_max_suppression(draw):
    inputs = [np.abs(draw.tensor(2, 40, 4)), draw.tensor(2, 3, 40), ints([draw.integer(0, 30)])]
    inputs += [floats([0.2]), floats([draw.one_of(-1, 0.5, 9)])]
    check("NonMaxSuppression", inputs[: draw.integer(3, 5)], center_point_box=draw.flag())
