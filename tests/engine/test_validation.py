"""validate finds all that can be known without data, wherever it is, and says what cannot."""

import json

import pytest

import onnx
import tenon
from onnx import TensorProto, helper
from text_models import SWAP, parsed, saved

# Each of these gives `b` from `a`, which is float[n, 2], and has an obstacle.
FAULTS = {
    "w = Identity(pairs) b = Mul(a, w)": "complex64 is unsupported",
    "c = Cast <to = 15> (a) b = Cast <to = 1> (c)": "complex128 is unsupported",
    "b = Softmax <axis = 7> (a)": "axis 7",
    "b = Add(a, count)": "int64",
    "b = Add(a, nothing)": 'nothing defines the value "nothing"',
}
# Each of these has FAULT in a part that waits for a call.
PLACES = {
    "after a host step": "at = NonZero(x) a = Cast <to = 1> (at) FAULT y = Identity(b)",
    "after a shape from data": "a = Reshape(x, shape) FAULT y = Identity(b)",
    "after a size that is needed": """s = SplitToSequence(x) a = SequenceAt(s, count)
        FAULT y = Identity(b)""",
    "in a branch": """a = Relu(x) y = If(flag) <then_branch = t () => (r) { r = Neg(a) },
        else_branch = e () => (b) { FAULT }>""",
    "after a branch": """a = If(flag) <then_branch = t () => (r) { r = Neg(x) },
        else_branch = e () => (s) { s = Abs(x) }> FAULT y = Identity(b)""",
    "in a loop": """y = Loop(trips, "", x) <body = l (int64 i, bool go, a) => (on, b) {
        on = Identity(go) FAULT }>""",
    "after a loop": """a = Loop(trips, "", x) <body = l (int64 i, bool go, s) => (on, t) {
        on = Identity(go) t = Neg(s) }> FAULT y = Identity(b)""",
}


def model_with(folder, nodes, shape="[n, 2]"):
    model = onnx.load_from_string(
        parsed(f"""(float{shape} x, int64[2] shape, bool flag, int64 trips) => (y)
            <float scale = {{1}}, int64 count = {{0}}> {{ {nodes} }}""")
    )
    model.graph.initializer.append(helper.make_tensor("pairs", TensorProto.COMPLEX64, [2], [1, 2]))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("place", PLACES)
def test_an_obstacle_is_found_in_a_part_that_waits_for_a_call(tmp_path, place):
    for fault, message in FAULTS.items():
        path = model_with(tmp_path, PLACES[place].replace("FAULT", fault))
        (obstacle,) = tenon.validate(path)
        assert message in obstacle
    found = tenon.examine(model_with(tmp_path, PLACES[place].replace("FAULT", "b = Abs(a)")))
    assert found.obstacles == [] and "waits for a call" in found.unchecked[-1]


def test_a_loops_body_is_checked_at_the_sizes_of_its_first_trip(tmp_path):
    fault = "k = Constant <value_floats = [1., 2., 3.]> () b = MatMul(a, k)"
    assert (
        "MatMul"
        in tenon.validate(model_with(tmp_path, PLACES["in a loop"].replace("FAULT", fault)))[0]
    )


def test_a_host_operator_gets_stand_ins_whose_sizes_agree(tmp_path):
    nodes = """size = Constant <value_ints = [1, 100, 4]> () boxes = Expand(scale, size)
        a = Constant <value_ints = [1, 1, -1]> () scores = Reshape(x, a)
        kept = NonMaxSuppression(boxes, scores, trips) y = Add(kept, scale)"""
    assert "(Add)" in tenon.validate(model_with(tmp_path, nodes, "[n]"))[0]


def test_every_obstacle_is_listed_and_not_only_the_first(tmp_path):
    nodes = """a = Frobnicate(x) w = Identity(pairs) b = Softmax <axis = 7> (x)
        c = Cast <to = 15> (a) y = Sum(w, b, c)"""
    found = tenon.examine(model_with(tmp_path, nodes))
    for message, obstacle in zip(
        ["Frobnicate", "complex64", "axis 7", "complex128"], found.obstacles, strict=True
    ):
        assert message in obstacle
    assert "not known" in found.unchecked[0]


def test_an_input_with_no_shape_hides_no_type_and_is_named(tmp_path):
    nodes = "w = Identity(pairs) y = Mul(x, w)"
    assert "complex64" in tenon.validate(model_with(tmp_path, nodes, "[]"))[0]
    found = tenon.examine(model_with(tmp_path, "y = Softmax <axis = 7> (x)", "[]"))
    assert found.obstacles == []
    assert found.unchecked[0] == 'the input "x" declares no shape'
    assert found.unchecked[1].startswith('node "y" (Softmax)')


@pytest.mark.parametrize(
    "nodes",
    [
        # Valid only for a batch of one.
        "a = Squeeze(x) z = Constant <value_floats = [1.]> () y = Concat <axis = 0> (a, z)",
        # No call takes this branch.
        """no = Constant <value = bool {0}> () y = If(no) <else_branch = e () => (r) { r = Neg(x) },
            then_branch = t () => (w) { w = Identity(pairs) }>""",
        # PyTorch's squeeze(0).
        """s = Shape <end = 1> (x) one = Constant <value_ints = [1]> () c = Equal(s, one)
           zero = Constant <value_ints = [0]> ()
           a = If(c) <then_branch = t () => (r) { r = Squeeze(x, zero) },
                      else_branch = e () => (q) { q = Identity(x) }>
           y = Transpose <perm = [0]> (a)""",
    ],
)
def test_a_guess_is_never_an_obstacle(tmp_path, nodes):
    assert tenon.validate(model_with(tmp_path, nodes)) == []


def test_the_command_says_what_it_could_not_check(command, tmp_path):
    path = model_with(tmp_path, "y = NonZero(x)")
    printed = command("validate", path).stdout
    assert "not checked: " in printed and "as far as can be known" in printed
    assert json.loads(command("validate", path, "--json").stdout)["unchecked"]
    assert command("validate", saved(tmp_path, SWAP)).stdout.endswith("for the target cpu\n")
