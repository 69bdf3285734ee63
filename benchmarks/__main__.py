"""Runs the speed benchmarks and prints each as a Markdown table."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

PARTS = (
    "training",
    "bf16",
    "language_model",
    "mixture",
    "preparation",
    "xz",
    "decoding",
    "additive",
    "start_up",
    "scaling",
    "coordinator",
    "mirroring",
    "any_script",
    "function",
    "study",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"gpu; default: {', '.join(PARTS)}")
parser.add_argument("--data", type=Path, help="a folder with Multi30k; default: from the Hub")
parser.add_argument("--text", type=Path, help="a folder with WikiText-2; default: from the Hub")
parser.add_argument("--store", type=Path, help="reuse the trained model in this store")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - {*PARTS, "gpu"}:
    parser.error(f"unknown part: {', '.join(unknown)}")

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
if "gpu" not in arguments.parts:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
for part in arguments.parts or PARTS:
    from benchmarks.harness import Bench

    with tempfile.TemporaryDirectory() as scratch:
        print(f"\n## {part}\n", flush=True)
        paths = (arguments.data, arguments.text, arguments.store)
        bench = Bench(Path(scratch), *(path and path.resolve() for path in paths))
        importlib.import_module(f"benchmarks.{part}").run(bench)
