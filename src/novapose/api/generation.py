"""A mesh from an image or a prompt: by score distillation, or by a generator that another package provides."""

import os
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.extras import need_neural
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.pretrained import chosen_device
from novapose.core.progress import Progress, silently
from novapose.io.formats.meshes import as_mesh
from novapose.io.outputs.folder import Outputs
from novapose.neural.distillation.effort import Effort
from novapose.neural.distillation.recipe import Guidance, Recipe, recipes
from novapose.segmentation.cutout import Cutout

if TYPE_CHECKING:
    from novapose.neural.priors.denoiser import TextPrior, ViewPrior

GROUP = "novapose.generators"
Generator = Callable[[Array | None, str | None, int], Any]  # RGBA image, prompt and seed
_PLUGIN_SIDE, _PLUGIN_FILL = 512, 0.85  # pixels across that image, and the share of it that the object takes


class Generated(NamedTuple):
    mesh: Mesh
    metric: bool  # whether it is in metres; else its scale is arbitrary


def checked_method(name: str) -> str:
    known = [*recipes(), *entry_points(group=GROUP).names]
    if name not in known and name.lower() not in known:
        raise InputError(f"unknown generator {name!r}; use one of {', '.join(known)}")
    return name if name in known else name.lower()


def generate(
    method: str | Generator,
    frame: Frame | None = None,
    mask: ArrayLike | None = None,
    *,
    prompt: str | None = None,
    seed: int = 0,
    work: str | os.PathLike[str] | None = None,
    view_prior: "ViewPrior | None" = None,
    text_prior: "TextPrior | None" = None,
    progress: Progress = silently,
    **effort: Any,
) -> Generated:
    """Make a closed, textured mesh. If the frame has depth, a recipe's mesh is metric.

    Args:
        method: a recipe, the name of an installed generator, or a function of an RGBA image, a prompt and a seed.
        work: a folder for previews and for the checkpoint that a rerun resumes from.
        view_prior, text_prior: in place of those that the recipe would load.
        effort: `steps`, `minutes` and the other fields of `Effort`.
    """
    if (frame is None) != (mask is None):
        raise InputError("give both the frame and its mask, or neither")
    if isinstance(method, str) and (method := checked_method(method)) not in recipes():
        method = entry_points(group=GROUP)[method].load()
    if not isinstance(method, str):
        image = None if frame is None or mask is None else Cutout.of(frame, mask, _PLUGIN_FILL).rgba(_PLUGIN_SIDE)
        made = method(image, prompt, seed)
        with naming("what the generator returned"):
            return Generated(as_mesh(made), False)
    try:
        recipe = recipes()[method]
        settings = msgspec.convert(effort, Effort)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from error
    if recipe.reference is not None and frame is None:
        raise InputError(f"{method} needs an image of the object")
    if recipe.text is not None and not (prompt or "").strip():
        raise InputError(f"{method} needs a prompt that describes the object")
    need_neural()
    from novapose.api.checkpoints import PREVIEW, distilled, job_identity
    from novapose.io.formats.checkpoint import CHECKPOINT
    from novapose.neural.distillation.export import mesh_of
    from novapose.neural.distillation.objective import Objective
    from novapose.neural.distillation.target import target_of

    device = chosen_device(settings.device)
    recipe = _with_models(recipe, settings)
    folder = None if work is None else Outputs(Path(work), "generate", [CHECKPOINT, PREVIEW])
    target = None
    if recipe.reference is not None and frame is not None and mask is not None:
        target = target_of(frame, mask, recipe, settings.elevation)
    view_prior = view_prior or _prior(recipe.view, device, not settings.full_precision)
    text_prior = text_prior or _prior(recipe.text, device, not settings.full_precision)
    objective = Objective(recipe, settings, device, target, prompt, view_prior, text_prior)
    field = distilled(objective, seed, job_identity(method, objective, seed, frame, mask), folder, progress)
    scale = objective.metres_per_unit
    return Generated(mesh_of(field, settings.threshold, settings.resolution, scale), scale is not None)


def _with_models(recipe: Recipe, effort: Effort) -> Recipe:
    named = (("view", recipe.view, effort.view_model), ("text", recipe.text, effort.text_model))
    changes = {
        part: msgspec.structs.replace(guidance, model=name) for part, guidance, name in named if guidance and name
    }
    return msgspec.structs.replace(recipe, **changes)


def _prior(guidance: Guidance | None, device: Any, half: bool) -> Any:
    from novapose.neural.priors.text import DeepFloyd, StableDiffusion
    from novapose.neural.priors.zero123 import Zero123

    if guidance is None:
        return None
    if guidance.kind in ("sd", "if"):
        return (StableDiffusion if guidance.kind == "sd" else DeepFloyd)(guidance.model, device, half=half)
    return Zero123(guidance.model, device, stable=guidance.kind == "stable-zero123", half=half)
