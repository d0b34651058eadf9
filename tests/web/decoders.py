"""A small language model in a page or in Node.js, against ONNX Runtime."""

from pathlib import Path

import numpy as np

from decoder_runs import InOrt
from zoo.decoder import DECODERS, cache_pairs, decoder, empty_cache, step_feeds

FORMS = [{}, {"bits": 4, "dtype": np.float16, "local_window_size": 4}]


def assert_generates(host, form, **options):
    model = decoder(DECODERS["tiny"], **form)
    content, cache = model.SerializeToString(), empty_cache(model, 16)
    feeds = [step_feeds(range(7)), step_feeds([9], 7), step_feeds([3], 8)]
    expected = list(map(InOrt(content, cache), feeds))
    script = Path(__file__).with_name("decoder.js")
    results = host.call(
        script, "steps", content, cache_pairs(cache), [feeds[0] | cache, *feeds[1:]], options
    )
    for result, logits in zip(results, [*expected, expected[-1]], strict=True):
        np.testing.assert_allclose(result, logits, 0, 0.03 if form else 1e-4)
