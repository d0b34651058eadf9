"""Recurrent layers, branches, loops and model-local functions."""

import numpy as np
import pytest

import tenon
from onnx import AttributeProto, helper
from oracles import check, check_calls, declare, floats, graph_of, ints, model_of, node, single_node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def weights_for(draw, operator, directions):
    width = 5 * GATES[operator]
    return [draw.tensor(directions, *shape) / 3 for shape in ([width, 3], [width, 5], [2 * width])]


@pytest.mark.seeds(40)
@pytest.mark.parametrize("operator", GATES)
def test_recurrent_layers(draw, operator):
    direction = draw.one_of("forward", "reverse", "bidirectional")
    directions, steps, batch = (
        1 + (direction == "bidirectional"),
        draw.one_of(1, 4, 20),
        draw.integer(1, 3),
    )
    optional = [draw.indices(0, steps, batch).astype(np.int32), draw.tensor(directions, batch, 5)]
    attributes = {"direction": direction, "hidden_size": 5, "clip": draw.one_of(None, 0.8)}
    if operator == "GRU":
        attributes["linear_before_reset"] = draw.flag()
    if operator == "LSTM":
        optional += [draw.tensor(directions, batch, 5), draw.tensor(directions, 15) / 3]
        attributes["input_forget"] = draw.flag()
    if draw.flag():
        count = directions * (GATES[operator] // 2 + 1)
        attributes["activations"] = (
            (["HardSigmoid", "Softsign", "ScaledTanh"][: count // directions]) * directions
        )
        scaled = sum(name != "Softsign" for name in attributes["activations"])
        attributes |= {"activation_alpha": [0.3] * scaled, "activation_beta": [0.6] * scaled}
    w, r, bias = weights_for(draw, operator, directions)
    inputs = [
        draw.tensor(steps, batch, 3),
        w,
        r,
        *(draw.one_of(None, x) for x in (bias, *optional)),
    ]
    check(
        operator, inputs, opset=draw.one_of(7, 14), outputs=2 + (operator == "LSTM"), **attributes
    )


@pytest.mark.seeds(1)
@pytest.mark.parametrize("operator", GATES)
def test_one_engine_serves_every_sequence_length(draw, operator):
    inputs = [draw.tensor(1, 1, 3), *weights_for(draw, operator, 2)]
    model, _ = single_node(
        operator, inputs, outputs=2, fed=1, dynamic=True, hidden_size=5, direction="bidirectional"
    )
    check_calls(
        model, [{"x0": draw.tensor(steps, draw.integer(1, 4), 3)} for steps in (3, 1, 40, 2, 3)]
    )


STATE = floats([1, 2])
SCALARS = [declare("i", ints(0)), declare("go", np.array(True))]


def doubling_body(stop):
    """Adds the outer w and the trip number to the state, and gives it out doubled."""
    nodes = [
        node("Cast", "i", "step", to=1),
        node("Sum", "state,w,step", "next"),
        node("Add", "next,next", "twice"),
        node("ReduceSum", "next", "total", keepdims=0),
        node("Less", "total,limit", "again") if stop else node("Identity", "go", "again"),
    ]
    outputs = [declare("again", np.array(True)), declare("next", STATE), declare("twice", STATE)]
    return graph_of(nodes, [*SCALARS, declare("state", STATE)], outputs, {"limit": floats(20)})


@pytest.mark.parametrize("stop", [False, True])
@pytest.mark.parametrize("trips", [0, 1, 3, 16, 17, 40, None])
def test_loops(trips, stop):
    loop = node("Loop", "n,true,x", "last,all", body=doubling_body(stop))
    constants = {"true": np.array(True)} | ({} if trips is None else {"n": ints(trips)})
    calls = [
        {"x": STATE * k, "w": STATE / 2} | ({"n": ints(k)} if trips is None else {})
        for k in (3, 0, 25, 1)
    ]
    inputs = [declare(name, value) for name, value in calls[0].items()]
    check_calls(model_of(graph_of([loop], inputs, ["last", "all"], constants)), calls)


def test_the_plan_names_every_step_on_the_host_in_later_stages_and_subgraphs():
    branch = graph_of([node("Unique", "places", "distinct")], [], ["distinct"])
    other = graph_of([node("Identity", "places", "same")], [], ["same"])
    nodes = [
        node("Relu", "x", "positive"),
        node("NonZero", "positive", "places"),
        node("If", "flag", "chosen", then_branch=branch, else_branch=other),
        node("Det", "x", "volume"),
        node("NonZero", "x", "unused"),
    ]
    inputs = [declare("x", floats([[1, 2], [3, 4]])), declare("flag", np.array(True))]
    model = model_of(graph_of(nodes, inputs, ["chosen", "volume"]))
    steps = tenon.Engine(model.SerializeToString()).plan.host_steps
    assert sorted(step.split('"')[1] for step in steps) == [
        "chosen",
        "distinct",
        "places",
        "volume",
    ]


def test_a_short_fixed_loop_needs_no_call_to_be_planned():
    loop = node("Loop", "n,,x", "last,all", body=doubling_body(stop=False))
    graph = graph_of([loop], [declare(name, STATE) for name in "xw"], ["last"], {"n": ints(3)})
    plan = tenon.Engine(model_of(graph).SerializeToString()).plan
    assert (plan.pending, plan.host_steps) == ("", [])


def test_a_loop_without_end_stops_at_the_deadline():
    loop = node("Loop", ",,x", "last,all", body=doubling_body(stop=False))
    model = model_of(graph_of([loop], [declare(name, STATE) for name in "xw"], ["last"]))
    with pytest.raises(tenon.Error, match="time"):
        tenon.Engine(model.SerializeToString(), timeout=0.05, limits={"loop_trips": 2**63 - 1}).run(
            {"x": STATE, "w": STATE}
        )


@pytest.mark.parametrize("fixed", [False, True])
def test_a_state_may_grow_inside_nested_branches_and_loops(fixed):
    inner = node("Loop", "i,go,x", "moved,unused", body=doubling_body(stop=False))
    for value in (*inner.attribute[0].g.input, *inner.attribute[0].g.output):
        value.name = {"i": "j", "go": "on"}.get(value.name, value.name)
    inner.attribute[0].g.node[0].input[0], inner.attribute[0].g.node[-1].input[0] = "j", "on"
    branches = {
        "then_branch": graph_of(
            [inner, node("Concat", "s,moved", "longer", axis=0)], [], ["longer"]
        ),
        "else_branch": graph_of([node("Neg", "s", "negated")], [], ["negated"]),
    }
    nodes = [node("Mod", "i,two", "rest"), node("Equal", "rest,parity", "turn")]
    nodes += [node("If", "turn", "t", **branches), node("Identity", "go", "still")]
    body = graph_of(
        nodes, [*SCALARS, declare("s", STATE, True)], ["still", declare("t", STATE, True)]
    )
    constants = {"n": ints(5), "two": ints(2), "true": np.array(True)} | (
        {"parity": ints(1)} if fixed else {}
    )
    calls = [
        {"x": STATE + k, "w": STATE} | ({} if fixed else {"parity": ints(k)}) for k in (0, 1, 2, 0)
    ]
    inputs = [declare(name, value) for name, value in calls[0].items()]
    check_calls(
        model_of(graph_of([node("Loop", "n,true,x", "y", body=body)], inputs, ["y"], constants)),
        calls,
    )


@pytest.mark.seeds(24)
def test_scan(draw):
    steps, axes = draw.one_of(1, 3, 18), [draw.axis(3), draw.axis(3)]
    nodes = [node("Mul", "a,b", "ab"), node("Add", "s,ab", "next"), node("Tanh", "next", "out")]
    ports = [declare(name, draw.tensor(2, 3)) for name in ("s", "a", "b", "next", "out")]
    inputs = [
        draw.tensor(2, 3),
        *(np.moveaxis(draw.tensor(steps, 2, 3), 0, axis).copy() for axis in axes),
    ]
    attributes = {
        "scan_input_axes": axes,
        "scan_input_directions": draw.integers(0, 1, 2),
        "scan_output_axes": [draw.axis(3)],
        "scan_output_directions": [draw.flag()],
    }
    check(
        "Scan",
        inputs,
        outputs=2,
        num_scan_inputs=2,
        body=graph_of(nodes, ports[:3], ports[3:]),
        **attributes,
    )


def test_a_branch_follows_the_data_on_each_call():
    branches = {
        "then_branch": graph_of([node("Concat", "x,x", "a", axis=0)], [], ["a"]),
        "else_branch": graph_of([node("Neg", "x", "b")], [], ["b"]),
    }
    nodes = [node("ReduceSum", "x", "total", keepdims=0), node("Greater", "total,zero", "up")]
    nodes += [node("If", "up", "picked", **branches), node("Softmax", "picked", "y")]
    model = model_of(graph_of(nodes, [declare("x", STATE, True)], ["y"], {"zero": floats(0)}))
    check_calls(model, [{"x": floats(x)} for x in ([1, 2], [-1, -2], [3], [-4, 1, 1], [1, 2])])


def test_functions_pass_attributes_on_to_the_functions_they_call():
    def referring(caller, name, source):
        caller.attribute.add(name=name, type=AttributeProto.FLOAT, ref_attr_name=source)
        return caller

    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    leak = [referring(node("LeakyRelu", "x", "y"), "alpha", "slope")]
    twice = [
        referring(node("Leak", "x", "t", domain="own"), "slope", "first"),
        node("Leak", "t", "y", domain="own", slope=3.0),
    ]
    functions = [
        helper.make_function("own", "Leak", ["x"], ["y"], leak, opsets, ["slope"]),
        helper.make_function("own", "Twice", ["x"], ["y"], twice, opsets, ["first"]),
    ]
    nodes = [
        node("Twice", "x", "t", domain="own", first=0.5),
        node("Twice", "t", "y", domain="own", first=0.1),
    ]
    model = model_of(graph_of(nodes, [declare("x", STATE)], ["y"]), functions=functions)
    check_calls(model, [{"x": floats([-2, 3])}])


@pytest.mark.parametrize("split", [None, ints(2), ints([1, 0, 3])])
def test_sequences_within_a_graph(split):
    nodes = [
        node("SplitToSequence", "x" if split is None else "x,split", "parts", axis=1),
        node("SequenceAt", "parts,minus_one", "last"),
        node("NonZero", "last", "found"),
        node("SequenceErase", "parts", "fewer"),
        node("SequenceInsert", "fewer,last,zero", "turned"),
        node("ConcatFromSequence", "turned", "joined", axis=-1),
        node("SequenceLength", "fewer", "count"),
        node("SequenceConstruct", "x,joined", "pair"),
        node("ConcatFromSequence", "pair", "stacked", axis=1, new_axis=1),
    ]
    constants = {"minus_one": ints(-1), "zero": ints(0)} | (
        {} if split is None else {"split": split}
    )
    shapes = [(2, 4), (3, 4)] + ([(1, 5), (2, 1)] if split is None or split.ndim == 0 else [])
    calls = [{"x": np.arange(m * n, dtype=np.float32).reshape(m, n)} for m, n in shapes]
    graph = graph_of(
        nodes, [declare("x", calls[0]["x"], True)], ["found", "count", "stacked"], constants
    )
    check_calls(model_of(graph), calls)


def test_an_edit_leaves_a_sequence_whole_for_its_later_readers():
    nodes = [
        node("Neg", "x", "minus"),
        node("SequenceConstruct", "x,minus", "two"),
        node("SequenceInsert", "two,x", "three"),
        node("SequenceErase", "two,zero", "one"),
        node("SequenceInsert", "three,minus,zero", "four"),
        *(node("ConcatFromSequence", s, f"all_{s}", axis=0) for s in ("one", "four", "two")),
    ]
    x = floats([1, 2, 3])
    outputs = ["all_one", "all_four", "all_two"]
    check_calls(
        model_of(graph_of(nodes, [declare("x", x)], outputs, {"zero": ints(0)})), [{"x": x}]
    )


def test_a_size_outlives_later_stages_whose_sizes_come_and_go():
    """Only `ramp`, which is made of sizes, keeps the first count, and only `kept1` the second."""
    nodes = []
    for i in range(6):
        source = f"kept{i - 1}" if i else "x"
        nodes += [
            node("Greater", f"{source},floor{i}", f"passes{i}"),
            node("Compress", f"{source},passes{i}", f"kept{i}", axis=0),
        ]
        if i == 0:
            nodes += [node("Size", "kept0", "count"), node("Range", "zero,count,one", "ramp")]
    nodes += [
        node("Cast", "ramp", "places", to=1),
        node("Concat", "kept5,places,kept1", "y", axis=0),
    ]
    constants = {f"floor{i}": floats(i) for i in range(6)} | {"zero": ints(0), "one": ints(1)}
    random = np.random.default_rng(0)
    calls = [{"x": floats(random.uniform(-2, 9, size))} for size in (30, 7, 30, 61, 12)]
    check_calls(
        model_of(graph_of(nodes, [declare("x", calls[0]["x"], True)], ["y"], constants)), calls
    )
