"""seeds.py FOLDER: writes sound files of each kind to FOLDER/NAME, for the fuzzers."""

import io
import json
import struct
import sys
from pathlib import Path

import numpy as np
from onnx.backend.test.case.node import collect_testcases

from onnx import numpy_helper

LARGEST_SEED = 6000
TABLES = [
    "a,b\n1,2\n3,4\n",
    '\ufeff"a";"b"\r\n1,5;-2e3\r\n"3,25";inf\r\n',
    "A title\n\n,a,b\n0,1.5,nan\n1,2.5,1D3\n",
    "sep=;\na;b\n1.000,5;2\n",
    "# note\n1\t2\t3\r4\t5\t6",
    " 1  2\n 3  4\n",
    'a,"b\n""c"""\nTrue,false,\n18446744073709551615,-9223372036854775808,\n',
]


def models():
    """ONNX's own cases, also with their small inputs stored, and with a free first axis."""
    for case in collect_testcases(None):
        model = case.model
        yield model.SerializeToString()
        inputs, _ = case.data_sets[0]
        for position, (value, array) in enumerate(zip(model.graph.input, inputs, strict=False)):
            if not isinstance(array, np.ndarray | np.generic):
                continue
            if array.nbytes < 300 and (position > 0 or array.dtype != np.float32):
                model.graph.initializer.append(
                    numpy_helper.from_array(np.asarray(array), value.name)
                )
            elif position == 0 and value.type.tensor_type.shape.dim:
                value.type.tensor_type.shape.dim[0].dim_param = "n"
        yield model.SerializeToString()


def loops_and_regions():
    """ONNX's own cases are too small to become these."""
    from counted_loops import COUNTED
    from text_models import parsed

    yield from map(parsed, COUNTED.values())
    yield parsed("""(float[n, 8] x, int64[e] s, int64[e, 1] r) => (float[n, 8] y) {
        g = Gather(x, s) m = Sin(g) y = ScatterND <reduction = "add"> (x, r, m) }""")
    yield parsed(f"""(int64[n] x) => (int64[n] y) {{
        y = ai.onnx.ml.LabelEncoder <keys_int64s = {[*range(70)]},
          values_int64s = {[*range(70)]}> (x) }}""")
    yield parsed("""(float[t, n, 1] x, float[1, 3, 1] w) => (float[t, 1, n, 1] y)
        <float[1, 3, 1] r = {1, 2, 3}> { y = GRU <hidden_size = 1> (x, w, r) }""")


def quantised_and_decoders():
    from oracles import Draw
    from random_decoders import DECODER_CASES
    from random_quantised import OPERATOR_CASES, quantised_case

    for case in [*OPERATOR_CASES, quantised_case, *DECODER_CASES]:
        yield from (case(Draw(seed))[0].SerializeToString() for seed in range(20))


def fused_and_containers():
    from oracles import Draw, single_node
    from random_contrib import CONTRIB_CASES
    from test_sequences import CASES
    from text_models import parsed

    for case in CONTRIB_CASES:
        for operator, inputs, settings in map(case, map(Draw, range(10))):
            yield single_node(operator, inputs, fed=1, **settings)[0].SerializeToString()
    yield from (parsed(text) for text, _ in CASES)
    yield parsed("""(float[n] x) => (y, z, w) { r = RandomNormalLike(x) s = Cast <to = 8> (r)
        y = RegexFullMatch <pattern = "(?i)[^a-c]{1,3}(e|.)*"> (s) z, k = StringSplit(s)
        t = Unsqueeze(x, k) w = Multinomial(t) }""")


def arrays():
    for dtype in ("<f4", ">f8", "<f2", "?", "<i8", ">u2"):
        for shape in ((), (3,), (2, 0), (3, 2, 2)):
            for order in "CF":
                file = io.BytesIO()
                np.lib.format.write_array(file, np.ones(shape, dtype, order), (len(shape) or 1, 0))
                yield file.getvalue()
    for save in (np.savez, np.savez_compressed):
        save(file := io.BytesIO(), np.arange(20.0))
        yield file.getvalue()


def weights():
    header = {
        "__metadata__": {"tenon.format_version": "1", "tenon.tensors_hash": "é\n\U0001f600"},
        "w": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]},
        "b": {"dtype": "BF16", "shape": [], "data_offsets": [8, 10]},
    }
    text = json.dumps(header).encode()
    yield struct.pack("<Q", len(text)) + text + bytes(10)
    yield json.dumps([header, None, True, -1.5e-9]).encode()


def source_records():
    yield struct.pack("<Q", 1) + bytes(32) + b"/model.onnx"


def main(folder):
    tests = Path(__file__).parents[1]
    sys.path[:0] = [str(tests), str(tests / "ops")]
    tables = [table.encode() for table in TABLES] + [TABLES[0].encode("utf-16")]
    kinds = {
        "onnx": [
            *models(),
            *loops_and_regions(),
            *quantised_and_decoders(),
            *fused_and_containers(),
        ],
        "safetensors": weights(),
        "npy": arrays(),
        "csv": tables,
        "cache_entry": source_records(),
    }
    for name, seeds in kinds.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(dict.fromkeys(seeds)):
            if len(seed) <= LARGEST_SEED:
                (folder / name / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
