"""Each recipe of score distillation, driven for one minute by an exact denoiser of an asymmetric toy."""

from benchmarks.common import Rows, timed
from novapose import generate
from novapose.app.jobs.evaluate_mesh import evaluate_mesh
from novapose.core.transforms import scaling
from tests.exact_priors import DEVICE, exact_inputs

LIMITS = {"render_size": 32, "batch": 4, "grid": 48} if DEVICE.type == "cpu" else {}


def rows() -> Rows:
    for name in ("zero123", "magic123", "dreamfusion-sd", "dreamfusion-if"):
        truth, inputs = exact_inputs(name)
        made, seconds = timed(generate, name, minutes=1, **LIMITS, **inputs)
        right, mirrored = (
            evaluate_mesh(made.mesh, truth.transformed(scaling((side, 1, 1)))).scores.iou for side in (1, -1)
        )
        yield {
            "recipe": name,
            "IoU": round(right, 3),
            "IoU with its mirror image": round(mirrored, 3),
            "s": round(seconds),
        }
