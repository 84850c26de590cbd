"""How much of each hot kernel's arithmetic is in vector instructions, in its x86 assembly."""

import json
import os
import re
import subprocess
import sys
import tempfile

from benchmarks.common import Rows


def _count() -> None:
    from novapose import Model
    from novapose.pose import refine, search, solver
    from novapose.pose.warm import warm_up
    from novapose.simulate.shapes import toy

    warm_up(Model.from_mesh(toy(), units="m"))
    from novapose.pose import compare, lighting, patch, terms

    for kernel in (
        search._fit_points,
        solver.accumulate,
        patch.project,
        lighting.predict_colours,
        compare.compare_colours,
        terms.depth_rows,
        refine._refine,
    ):
        text = "".join(kernel.inspect_asm().values())
        wide, single = (
            len(re.findall(rf"\bv?(?:fn?m(?:add|sub)\d+|mul|add|sub|div){kind}\b", text)) for kind in ("p[sd]", "s[sd]")
        )
        print(
            json.dumps(
                {
                    "kernel": kernel.__name__,
                    "vector": wide,
                    "scalar": single,
                    "wide registers": "ymm" in text or "zmm" in text,
                }
            )
        )


def rows() -> Rows:
    with tempfile.TemporaryDirectory() as empty:  # cached kernels keep no assembly
        command = [sys.executable, "-c", f"import {__name__}; {__name__}._count()"]
        output = subprocess.run(command, env=os.environ | {"NOVAPOSE_CACHE": empty}, capture_output=True, check=True)
    yield from map(json.loads, output.stdout.splitlines())
