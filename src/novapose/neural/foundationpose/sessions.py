"""The published ONNX refiner and scorer, in either layout."""

from pathlib import Path
from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.extras import optional
from novapose.core.pretrained import enough_memory, loading, model_folder
from novapose.core.threads import thread_count
from novapose.core.transforms import rotation, transform
from novapose.neural.foundationpose.inputs import SIDE, Scene

HUB_NAME = "nvidia/foundationpose"
_FILES = (("refiner_net.onnx", "score_net.onnx"), ("refine_model.onnx", "score_model.onnx"))  # TAO's, then Isaac's
_MOST_TURN = np.radians(20)
_CHUNK = 42  # hypotheses in one call of the refiner


class _Network:
    def __init__(self, path: Path) -> None:
        self._path = path
        runtime = optional("onnxruntime", "foundationpose")
        options = runtime.SessionOptions()
        usable = runtime.get_available_providers()
        options.intra_op_num_threads = thread_count()
        options.log_severity_level = 4
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in usable]
        with loading(path, "an ONNX network"):
            self._session = runtime.InferenceSession(path, options, providers)
        inputs = sorted(self._session.get_inputs(), key=lambda entry: entry.name)  # rendered, then observed
        self._names = [entry.name for entry in inputs]
        shapes = [entry.shape[1:] for entry in inputs]
        if shapes not in ([[6, SIDE, SIDE]] * 2, [[SIDE, SIDE, 6]] * 2):
            raise InputError(
                f"{path}: expected two inputs of N×6×160×160 or N×160×160×6, so this is not FoundationPose's"
            )
        self._order = (0, 3, 1, 2) if shapes[0][0] == 6 else (0, 1, 2, 3)
        self.outputs: list[str] = [entry.name for entry in self._session.get_outputs()]

    def __call__(self, pairs: list[tuple[Array, Array]], outputs: Any) -> list[Array]:
        sides = (np.ascontiguousarray(np.transpose(side, self._order)) for side in zip(*pairs, strict=True))
        with enough_memory():
            results = self._session.run(outputs, dict(zip(self._names, sides, strict=True)))
        if not all(np.isfinite(result).all() for result in results):
            raise InputError(f"{self._path}: gives values that are not finite; check the file")
        return results


def stepped(poses: Array, shifts: Array, turns: Array, diameter: float) -> Array:
    """Poses after the refiner's raw outputs."""
    R = rotation(-_MOST_TURN * np.tanh(turns.astype(float))) @ poses[:, :3, :3]
    return transform(R, poses[:, :3, 3] + shifts * diameter / 2)


class Networks:
    def __init__(self, name: str = HUB_NAME) -> None:
        """`name` is a hub model or a folder."""
        optional("onnxruntime", "foundationpose")
        folder = model_folder(name, ["*.onnx"], "foundationpose")
        for refiner, scorer in _FILES:
            if (path := next(folder.rglob(refiner), None)) and path.with_name(scorer).exists():
                self._refiner = _Network(path)
                self._scorer = _Network(path.with_name(scorer))
                break
        else:
            raise InputError(f"{name}: has neither {' with '.join(_FILES[0])} nor {' with '.join(_FILES[1])}")
        self._steps = ["trans", "rot"] if "trans" in self._refiner.outputs else ["output1", "output2"]
        if not set(self._steps) <= set(self._refiner.outputs):
            raise InputError(
                f"{path}: has no outputs named trans and rot, or output1 and output2, so it is not the refiner"
            )

    def refine(self, scene: Scene, poses: Array, iterations: int) -> Array:
        def step(chunk: Array) -> Array:
            shifts, turns = self._refiner([scene.pair(pose, 1.2, 0.001) for pose in chunk], self._steps)
            return stepped(chunk, shifts, turns, scene.mesh.diameter)

        for _ in range(iterations):
            poses = np.concatenate([step(poses[start : start + _CHUNK]) for start in range(0, len(poses), _CHUNK)])
        return poses

    def score(self, scene: Scene, poses: Array) -> Array:
        """In one call: the scorer compares the hypotheses with each other."""
        return self._scorer([scene.pair(pose, 1.1, 0.1) for pose in poses], self._scorer.outputs[:1])[0].ravel()
