"""A small language model in a page or in Node.js, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx.parser

import peers
from decoder_runs import InOrt
from zoo.decoder import DECODERS, cache_pairs, decoder, empty_cache, step_feeds

SCRIPT = Path(__file__).with_name("decoder.js")
# In the second, the host reads the state too.
SHIFTS = [
    "n = ReduceSum(x)",
    "places = NonZero(past) count = Size(places) n = CastLike(count, x)",
]
FORMS = [{}, {"bits": 4, "dtype": np.float16, "local_window_size": 4}]


def assert_generates(host, form, **options):
    model = decoder(DECODERS["tiny"], **form)
    content, cache = model.SerializeToString(), empty_cache(model, 16)
    feeds = [step_feeds(range(7)), step_feeds([9], 7), step_feeds([3], 8)]
    expected = list(map(InOrt(content, cache), feeds))
    results = host.call(
        SCRIPT, "steps", content, cache_pairs(cache), [feeds[0] | cache, *feeds[1:]], options
    )
    for result, logits in zip(results, [*expected, expected[-1]], strict=True):
        np.testing.assert_allclose(result, logits, 0, 0.03 if form else 1e-4)


def assert_a_joined_state_grows(host, nodes, axis, **options):
    shape = ["2", "2", "3"]
    shape[axis] = "length"
    content = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        g (float[{",".join(shape)}] past, float[2, 2, 3] x)
          => (float[a, b, c] logits, float[a, b, c] next)
        {{ {nodes} next = Concat <axis = {axis}> (past, x)
           logits = Add(next, n) }}""").SerializeToString()
    past, *parts = np.random.default_rng(0).integers(0, 3, (4, 2, 2, 3)).astype("f")
    feeds = [{"past": past, "x": parts[0]}, {"x": parts[1]}, {"x": parts[2]}]
    results = host.call(SCRIPT, "steps", content, {"next": "past"}, feeds, options)
    states = [np.concatenate([past, *parts[:count]], axis) for count in range(4)]
    states[3] = np.delete(states[3], -1, axis)
    session = peers.ort_session(content)
    for result, state, x in zip(results, states, [*parts, parts[2]], strict=True):
        np.testing.assert_array_equal(result, session.run(["logits"], {"past": state, "x": x})[0])
