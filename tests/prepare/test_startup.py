"""Starting an Engine: what it reads, what it caches, and that no way of starting changes a bit."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import onnx
import peers
import tenon
from zoo.decoder import DECODERS, decoder, empty_cache, save_with_external_weights, step_feeds
from zoo.dense import dense_net
from zoo.graph import Features, Graph

TOKENS = step_feeds([3, 1999, 700]) | empty_cache(decoder(DECODERS["reduced"]), head=64)
BUDGET = 5 << 20
BACKGROUND = {"inline_bytes": 0}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    return save_with_external_weights(decoder(DECODERS["reduced"]), folder)


@pytest.fixture(scope="module")
def expected(original):
    logits = tenon.Engine(original, background=False).run(TOKENS)["logits"]
    np.testing.assert_allclose(logits, peers.open_ort(original, 1)(TOKENS)[0], atol=1e-4)
    return logits


@pytest.fixture
def model(original, tmp_path):
    return shutil.copytree(original.parent, tmp_path / "model") / "model.onnx"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def start(model, expected):
    """Checks the first result's bits, and returns the counters once it is prepared."""

    def checked(**options):
        engine = tenon.Engine(model, threads=1, **options)
        np.testing.assert_array_equal(engine.run(TOKENS)["logits"], expected)
        engine.wait_until_prepared()
        return engine.stats()

    return checked


def convolutions():
    graph = Graph("convolutions", 17)
    x = Features(graph.input("x", [2, 16, 16, 16]), 16)
    for size in (3, 1, 5, 3, 3):
        x = graph.activate(graph.batch_norm(graph.conv(x, 32, size)), "Relu")
    graph.output(x.name, "y", [2, 32, 16, 16])
    return graph.model(), {"x": graph.random.standard_normal((2, 16, 16, 16), np.float32)}


def fused_network():
    x = np.random.default_rng(0).standard_normal((2000, 24), np.float32)
    return dense_net((24, 96, 96, 96, 96, 96, 8), "Tanh"), {"x": x}


@pytest.mark.parametrize(
    "make", [convolutions, fused_network, lambda: (decoder(DECODERS["reduced"], bits=4), TOKENS)]
)
def test_a_miss_a_hit_and_the_least_budget_give_the_bits_of_synchronous_mode(make, tmp_path, cache):
    proto, feeds = make()
    onnx.save(proto, path := tmp_path / "model.onnx")
    reference = tenon.Engine(path, background=False).run(feeds)
    with pytest.raises(tenon.InputError, match=r"needs \d+ bytes") as refusal:
        tenon.Engine(path, memory_budget=1)
    least = int(re.findall(r"needs (\d+)", str(refusal.value))[0])
    for budget in (least, None, 2 * least):
        for options in ({"tuning": BACKGROUND}, {"background": False}, {}):
            for cache_dir in (None, cache):
                engine = tenon.Engine(
                    path, threads=2, memory_budget=budget, cache_dir=cache_dir, **options
                )
                for _ in range(2):
                    np.testing.assert_equal(engine.run(feeds), reference)
                assert engine.stats()["bytes"]["peak_resident"] <= (budget or np.inf)


def test_a_new_bias_alone_is_a_miss_for_the_weights_packed_with_it(tmp_path, cache):
    proto, feeds = fused_network()
    for shift in (0, 1):
        bias = proto.graph.initializer[1]
        bias.raw_data = (onnx.numpy_helper.to_array(bias) + np.float32(shift)).tobytes()
        onnx.save(proto, path := tmp_path / "model.onnx")
        cached = tenon.Engine(path, cache_dir=cache).run(feeds)
        np.testing.assert_equal(cached, tenon.Engine(path).run(feeds))


def test_a_hit_reads_no_source_packs_nothing_and_starts_no_thread(start, model, cache):
    cold = start(cache_dir=cache)
    size = (model.parent / "weights.bin").stat().st_size
    # A call with other sizes may need another plan, so the weights are also copied as they are.
    assert cold["bytes"]["source_read"] == size + cold["bytes"]["spare"]
    assert cold["counts"]["packs"] == cold["misses"]["absent"] == cold["counts"]["writes"] > 0
    warm = start(cache_dir=cache)
    assert warm["counts"]["hits"] == cold["counts"]["packs"]
    assert warm["counts"]["packs"] == warm["bytes"]["source_read"] == 0
    assert warm["unread_bytes"]["cached"] == size
    assert not any(warm["threads"].values())


def test_threads_end_once_it_is_prepared(model):
    def threads():
        return len(os.listdir("/proc/self/task"))

    before = threads()
    engine = tenon.Engine(model, threads=1)
    engine.wait_until_prepared()
    assert any(engine.stats()["threads"].values())
    deadline = time.monotonic() + 10  # The system lists a joined thread for a moment longer.
    while threads() > before:
        assert time.monotonic() < deadline


def test_every_entry_may_be_damaged_even_in_a_gathered_row(start, cache):
    packs = start(cache_dir=cache)["counts"]["packs"]
    for offset in (64 + 3 * 1024, 64 + 1000 * 1024):  # A row that is gathered, and one that is not.
        entries = [path for path in cache.rglob("*.entry") if path.stat().st_size > offset + 9999]
        for path in entries:
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(b"damage")
        stats = start(cache_dir=cache)
        assert stats["misses"]["overwritten"] == packs - stats["counts"]["hits"] > 1
        assert start(cache_dir=cache)["bytes"]["source_read"] == 0


@pytest.mark.skipif(len(tenon.available_isas()) < 2, reason="there is one instruction set")
def test_another_instruction_set_has_entries_of_its_own(start, model, cache):
    start(cache_dir=cache)
    other = {"isa": tenon.available_isas()[-1]}
    engine = tenon.Engine(model, cache_dir=cache, **other)
    np.testing.assert_equal(engine.run(TOKENS), tenon.Engine(model, **other).run(TOKENS))
    assert engine.stats()["misses"]["wrong_isa"] == engine.stats()["counts"]["packs"] > 0
    assert start(cache_dir=cache)["counts"]["packs"] == 0


@pytest.mark.parametrize("options", [{}, {"memory_budget": BUDGET}, {"memory_budget": 10_700_000}])
@pytest.mark.parametrize("cached", [False, True])
def test_a_prepared_engine_survives_a_new_export(model, expected, cache, cached, options):
    engine = tenon.Engine(model, cache_dir=cache if cached else None, **options)
    engine.wait_until_prepared()
    (model.parent / "weights.bin").write_bytes(b"exported again")
    for _ in range(2):
        np.testing.assert_array_equal(engine.run(TOKENS)["logits"], expected)


def test_an_export_during_preparation_gives_the_old_bits_or_an_error(model, expected):
    engine = tenon.Engine(model)
    weights = model.parent / "weights.bin"
    weights.write_bytes(bytes(weights.stat().st_size))
    try:
        np.testing.assert_array_equal(engine.run(TOKENS)["logits"], expected)
    except tenon.ResourceError as error:
        assert "changed after it was opened" in str(error)


@pytest.mark.parametrize("budget", [None, BUDGET])
def test_both_sides_of_a_fork_during_preparation_carry_on(model, expected, cache, budget):
    engine = tenon.Engine(model, cache_dir=cache, memory_budget=budget)
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(60)
            same = np.array_equal(engine.run(TOKENS)["logits"], expected)
            engine.wait_until_prepared()
            del engine
            status = 0 if same else 1
        finally:
            os._exit(status)
    np.testing.assert_array_equal(engine.run(TOKENS)["logits"], expected)
    assert os.waitpid(child, 0)[1] == 0


def loader(model, cache, ending):
    load = "engine = tenon.Engine(sys.argv[1], cache_dir=sys.argv[2])"
    script = f"import tenon, sys, os, ctypes\n{load}\n{ending}"
    return subprocess.Popen([sys.executable, "-c", script, model, cache])


def test_processes_share_a_cache_and_complete_it_as_they_exit(start, model, cache):
    leak = "ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))"
    assert [each.wait() for each in [loader(model, cache, x) for x in ("", leak)]] == [0, 0]
    assert start(cache_dir=cache)["bytes"]["source_read"] == 0
    shutil.rmtree(cache)
    assert loader(model, cache, leak).wait() == 0
    assert start(cache_dir=cache)["bytes"]["source_read"] == 0


def test_what_a_killed_writer_leaves_is_harmless(start, model, cache, command):
    ending = "while engine.stats()['counts']['writes'] < 3: pass\nos.kill(os.getpid(), 9)"
    assert loader(model, cache, ending).wait() == -9
    assert start(cache_dir=cache)["counts"]["hits"] >= 3
    command("cache", "prune", "--cache-dir", cache)
    assert not list(cache.rglob("*.draft"))


def test_a_full_cache_folder_costs_only_speed(start, cache):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        stats = start(cache_dir=cache)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert stats["counts"]["failed_writes"] > 0
    assert "nothing more is cached" in stats["notes"][0]
    assert not list(cache.rglob("*.draft"))


def test_the_counters_agree_with_the_system(model):
    def counted():
        io = dict(re.findall(r"(\w+): (\d+)", Path("/proc/self/io").read_text()))
        usage = resource.getrusage(resource.RUSAGE_SELF)
        return np.array([int(io["rchar"]), int(io["read_bytes"]), usage.ru_minflt, usage.ru_majflt])

    with (model.parent / "weights.bin").open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before = counted()
    engine = tenon.Engine(model, threads=1)
    engine.run(TOKENS)
    engine.wait_until_prepared()
    stats = engine.stats()
    sizes, counts = stats["bytes"], stats["counts"]
    ours = (
        sizes["source_read"],
        sizes["storage_read"],
        counts["minor_faults"],
        counts["major_faults"],
    )
    assert (ours <= counted() - before).all()
    assert (ours >= counted() - before - [20_000, 1 << 20, 100, 5]).all()
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    assert sizes["peak_memory"] == pytest.approx(peak, rel=0.02)
    seconds = stats["seconds"]
    assert 0 < seconds["loaded"] < seconds["first_result"] < seconds["prepared"]


def test_the_command_prepares_traces_and_looks_after_a_cache(model, cache, command, tmp_path):
    def report(*arguments, status=0):
        return json.loads(command(*arguments, "--cache-dir", cache, "--json", status=status).stdout)

    packs = report("prepare", model, "--trace", "trace.json")["stats"]["counts"]["packs"]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"read_cached", "compute", "write"} <= {event["cat"] for event in events}
    np.savez(tmp_path / "tokens.npz", **TOKENS)
    stats = report("run", model, "tokens.npz", "--trace", "trace.json")["stats"]
    assert (stats["counts"]["hits"], stats["counts"]["packs"]) == (packs, 0)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["cat"] for event in events} - {"write"} == {"compute", "inference"}
    assert stats["bytes"]["cache_written"] == 0

    files = [each for each in report("cache", "list")["files"] if each["kind"] == "weights"]
    assert len(files) >= packs
    assert report("cache", "verify")["files"] == []
    os.truncate(files[0]["path"], 100)
    assert [each["fault"] for each in report("cache", "verify", status=1)["files"]] == ["truncated"]
    assert len(report("cache", "prune")["files"]) == 1
    report("cache", "prune", "--max-size", "3MiB")
    assert 0 < report("cache", "list")["bytes"] <= 3 << 20
    report("cache", "clear")
    assert report("cache", "list")["files"] == []
