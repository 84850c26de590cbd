import argparse
import sys
from importlib import import_module

from novapose import InputError
from novapose.app.cli.common import print_table, use_threads

NAMES = (
    "peer",
    "robustness",
    "trust",
    "tracking",
    "no_cad",
    "meshes",
    "two_view",
    "distillation",
    "gpu",
    "inputs",
    "scaling",
    "long_run",
    "assembly",
)

parser = argparse.ArgumentParser("python -m benchmarks", description="NOVAPOSE_DATA names the folder of the data.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"all, or any of: {', '.join(NAMES)}. By default peer.")
names = parser.parse_args().names or ["peer"]
if unknown := set(names) - {"all", *NAMES}:
    parser.error(f"no benchmark is named {unknown.pop()}")
use_threads(None)
try:
    for name in NAMES if "all" in names else names:
        module = import_module(f"benchmarks.{name}")
        print(f"\n{module.__doc__}\n", flush=True)
        print_table(list(module.rows()))
except InputError as error:
    sys.exit(f"error: {error}")
