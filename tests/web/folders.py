"""Runs a folder of `tenon test` on a JavaScript host, with that command's tolerances."""

import onnx
from ops.conformance import difference, tensors_in


def assert_matches(result, expected):
    rtol, atol = (1e-2, 2e-3) if expected.itemsize <= 2 else (1e-3, 1e-4)
    assert difference(result, expected, rtol, atol) is None


def outputs_of(host, folder, **options):
    """Each output's name, result and expected value, in every data set."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    data_sets = sorted(folder.glob("test_data_set_*"))
    overrides = len(list(data_sets[0].glob("input_*.pb"))) == len(graph.input)
    inputs = [value for value in graph.input if overrides or value.name not in constants]
    feeds = [tensors_in(data_set, "input", inputs) for data_set in data_sets]
    for results, data_set in zip(
        host.run(folder / "model.onnx", *feeds, **options), data_sets, strict=True
    ):
        expected = tensors_in(data_set, "output", graph.output)
        assert results.keys() == expected.keys()
        for name, value in expected.items():
            yield name, results[name], value


def assert_passes(host, folder, **options):
    for _, result, expected in outputs_of(host, folder, **options):
        assert_matches(result, expected)
