"""How much of each hot kernel's arithmetic is in vector instructions, in its x86 assembly."""

import json
import os
import re
import subprocess
import sys
import tempfile

from benchmarks.common import Rows

_ARITHMETIC = r"\bv?(?:fn?m(?:add|sub)\d+|mul|add|sub|div)"


def _count() -> None:
    from novapose import Model
    from novapose.evaluation.simulation.shapes import toy
    from novapose.model import icp, templates
    from novapose.registration import refine
    from novapose.registration.warm import warm_up

    warm_up(Model.from_mesh(toy(), units="m"))
    for kernel in (icp._icp, refine._refine, templates.draw_templates):
        text = "".join(kernel.inspect_asm().values())
        wide, single = (len(re.findall(_ARITHMETIC + kind, text)) for kind in (r"p[sd]\b.*[yz]mm", r"s[sd]\b"))
        print(json.dumps({"kernel": kernel.__name__, "on 256 bits or more": wide, "scalar": single}))


def rows() -> Rows:
    with tempfile.TemporaryDirectory() as empty:  # cached kernels keep no assembly
        command = [sys.executable, "-c", f"import {__name__}; {__name__}._count()"]
        output = subprocess.run(command, env=os.environ | {"NOVAPOSE_CACHE": empty}, capture_output=True, check=True)
    yield from map(json.loads, output.stdout.splitlines())
