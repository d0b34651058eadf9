"""Runs benchmarks on the CPU, prints their tables and writes their JSON."""

import argparse
import json
import platform
import re
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import tables
import tenon
from comparison import limits
from suites import SUITES, Row
from timing import Method
from workloads import UnavailableError

# These depend most on the machine, so one platform's results do not replace another's.
KEPT_FOR_EACH_PLATFORM = ("dense", "scaling", "startup", "startup_targets", "reads")
OPTIONAL_PEERS = {"torch": "torch", "llama-cpp-python": "llama_cpp"}


def parse_arguments() -> argparse.Namespace:
    names = "\n".join(f"{suite}: {' '.join(SUITES[suite].names)}" for suite in SUITES)
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=names, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="+", choices=[*SUITES, "all"])
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these models alone")
    parser.add_argument(
        "--threads", nargs="+", type=int, help="for vision and large (1; 1 2 if careful)"
    )
    parser.add_argument("--careful", action="store_true", help="15 longer rounds in place of 5")
    parser.add_argument(
        "--keep", action="store_true", help="write to bench/results, not build/bench"
    )
    arguments = parser.parse_args()
    if "all" in arguments.suites:
        arguments.suites = list(SUITES)
    known = {name for suite in arguments.suites for name in SUITES[suite].names}
    if unknown := set(arguments.only or []) - known:
        parser.error(f"these suites have no {', '.join(sorted(unknown))}")
    if arguments.keep and arguments.only:
        parser.error("--keep needs whole suites")
    return arguments


def processor() -> str:
    information = Path("/proc/cpuinfo")
    names = (
        re.findall(r"model name\s*: (.*)", information.read_text()) if information.exists() else []
    )
    return str(names[0]) if names else platform.machine()


def platform_name() -> str:
    name = f"{platform.system()} {platform.machine()} {processor()}"
    return "-".join(re.findall(r"\w+", name.lower()))


def measure(suite: str, names: list[str], method: Method) -> tuple[list[Row], int]:
    """The rows, and how many models failed."""
    print(f"\n## {suite}\n\n{tables.heading(suite)}", flush=True)
    rows, failures = [], 0
    for name in names:
        try:
            for figures in SUITES[suite].measure(name, method):
                rows.append({"name": name} | figures)
                print(tables.line(suite, rows[-1]), flush=True)
        except UnavailableError as reason:
            print(f"{name} is skipped: {reason}", file=sys.stderr)
        except (tenon.Error, AssertionError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            failures += 1
    print("", *tables.summary(suite, rows), sep="\n")
    return rows, failures


def main() -> int:
    arguments = parse_arguments()
    method = Method(15, 0.1, [1, 2]) if arguments.careful else Method(5, 0.02, [1])
    method.threads = arguments.threads or method.threads
    folder = tables.RESULTS if arguments.keep else tables.ROOT / "build" / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    setting = {
        "format_version": tables.FORMAT_VERSION,
        "tenon": tenon.__version__,
        "onnxruntime": version("onnxruntime"),
        "openvino": version("openvino"),
        **{name: version(name) for name, module in OPTIONAL_PEERS.items() if find_spec(module)},
        "processor": processor(),
        "device": tenon.available_isas()[0],
        "rounds": method.rounds,
        **limits(1)._asdict(),
    }
    print(json.dumps(setting))
    status = 0
    for suite in arguments.suites:
        names = [name for name in SUITES[suite].names if name in (arguments.only or [name])]
        rows, failures = measure(suite, names, method) if names else ([], 0)
        if failures:
            status = 1
        elif rows:
            text = json.dumps(setting | {"rows": rows}, indent=1) + "\n"
            (folder / f"{suite}.json").write_text(text)
            if suite in KEPT_FOR_EACH_PLATFORM:
                own = folder / "platforms" / platform_name()
                own.mkdir(parents=True, exist_ok=True)
                (own / f"{suite}.json").write_text(text)
    return status


if __name__ == "__main__":
    sys.exit(main())
