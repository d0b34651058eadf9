"""Each pass and each kernel changes rounding and nothing else, element by element.

tests/webgpu holds its shaders to the same.
"""

import numpy as np
import pytest

import tenon
from bounded import assert_keeps_the_rule
from hard_cases import CASES, SEEDS, build
from harness import EXACT, Program, generate, packed
from random_networks import pass_settings


def result_of(model, x, **options):
    (y,) = tenon.Engine(model.SerializeToString(), **options).run({"x": x}).values()
    return y


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_with_each_pass_on_and_off(name, seed, device):
    model, x, y = build(name, seed)
    for off in pass_settings():
        assert_keeps_the_rule(result_of(model, x, device=device, disabled_passes=off), y, off)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_on_each_instruction_set_and_at_each_batch_size(name, seed):
    model, x, y = build(name, seed)
    for isa in tenon.available_isas():
        engine = tenon.Engine(model.SerializeToString(), isa=isa, threads=2)
        alone = [engine.run({"x": sample[None]})[y.name] for sample in x]
        assert_keeps_the_rule(np.concatenate(alone), y, f"{isa}, one at a time")
        many = engine.run({"x": np.concatenate([x] * 5)})[y.name]
        assert_keeps_the_rule(many[-len(x) :], y, f"{isa}, in a batch")


@pytest.mark.parametrize("seed", SEEDS)
def test_in_headers(seed, tmp_path):
    for name in CASES:
        generate(build(name, seed)[0], tmp_path, f"Net_{name}")
    entries = {f"{call}<Net_{name}<float>>": name for name in CASES for call in ("one", "batch")}
    program = Program(tmp_path, entries, ["-O0"])
    for entry, name in entries.items():
        _, x, y = build(name, seed)
        assert_keeps_the_rule(program(entry, packed([x])), y, entry)


def test_a_long_sum_has_the_same_bits_in_the_engine_and_at_every_level_of_a_header(tmp_path):
    nets = {f"Net{level}": ("layers", level) for level in (1, 2, 3)}
    nets |= {"Long": ("long_product", 3), "Biased": ("large_bias", 3)}
    for net, (name, level) in nets.items():
        generate(build(name, 1)[0], tmp_path, net, f"--workspace-level={level}")
    entries = {f"{call}<{net}<float>>": net for net in nets for call in ("one", "batch")}
    program = Program(tmp_path, entries, ["-O1", *EXACT])
    for entry, net in entries.items():
        model, x, _ = build(nets[net][0], 1)
        np.testing.assert_array_equal(program(entry, x), result_of(model, x), err_msg=entry)


def test_winograds_algorithm_runs_only_at_the_precision_fast():
    model, x, y = build("convolution_and_batch_norm", 1, is_finite=True)

    def kernels(**options):
        context = tenon.Engine(model.SerializeToString(), **options).context()
        return {step.kernel for step in context.profile({"x": x})}

    assert "winograd" in kernels(precision="fast") - kernels() - kernels(precision="fp16")
    np.testing.assert_allclose(result_of(model, x, precision="fast")[0], y.exact[0], atol=1e-4)
