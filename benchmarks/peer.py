"""Registration with the true mesh, beside Open3D. Times are medians for one object, without preparing its mesh."""

from collections.abc import Callable

import numpy as np

from benchmarks.common import Case, Rows, cases, error, is_right, metrics_by_id, ms, share, timed, true_model
from novapose import register
from novapose.core.arrays import Array
from novapose.core.camera import backproject
from novapose.core.extras import optional
from novapose.core.measures import surface_samples
from novapose.core.mesh import Mesh
from novapose.evaluation.fpfh import described, ransac


def open3d_estimator(mesh: Mesh, mutual: bool) -> Callable[[Case], Array | None]:
    """Voxels of a 35th of the diameter, FPFH at 5 voxels, RANSAC, then point-to-plane ICP at 3 voxels and at 1."""
    o3d = optional("open3d", "open3d")
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    o3d.utility.random.seed(0)
    steps, voxel = o3d.pipelines.registration, mesh.diameter / 35

    def cloud(points: Array, normals: Array) -> object:
        whole = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
        whole.normals = o3d.utility.Vector3dVector(normals)  # estimated normals keep the side of these
        return whole.voxel_down_sample(voxel)

    model = cloud(*surface_samples(mesh, 30_000, np.random.default_rng(0)))
    features = described(model, 2 * voxel, 5 * voxel)

    def estimate(case: Case) -> Array | None:
        points = backproject(case.frame.depth, case.frame.K, (case.mask > 0) & (case.frame.depth > 0))
        if len(points) < 10:
            return None
        scene = cloud(points, -points)
        T = ransac(
            (scene, model), (described(scene, 2 * voxel, 5 * voxel), features), 1.5 * voxel, 3, 100_000, mutual
        ).transformation
        for reach in (3 * voxel, voxel):
            T = steps.registration_icp(
                scene, model, reach, T, steps.TransformationEstimationPointToPlane()
            ).transformation
        return np.linalg.inv(T)

    return estimate


def rows() -> Rows:
    for name in ("clutter", "real"):
        targets, metrics = list(cases(name)), metrics_by_id(name)
        models = {number: true_model(name, number) for number in metrics}
        ours = [timed(register, models[case.object], case.frame, case.mask) for case in targets]
        methods = {"novapose": [(estimate.T_cam_obj, seconds) for estimate, seconds in ours]}
        for method, mutual in (("Open3D", False), ("Open3D, mutual matches", True)):
            peers = {number: open3d_estimator(model.mesh, mutual) for number, model in models.items()}
            methods[method] = [timed(peers[case.object], case) for case in targets]
        own = np.median([seconds for _, seconds in ours])
        for method, runs in methods.items():
            posed = [(metrics[case.object], T, case.truth) for case, (T, _) in zip(targets, runs, strict=True)]
            yield {
                "data": name,
                "method": method,
                "recall": share(is_right(*entry) for entry in posed),
                "median ADD mm": round(1000 * float(np.median([error(*entry) for entry in posed])), 2),
                "ms": ms(seconds for _, seconds in runs),
                "time against novapose": f"{np.median([seconds for _, seconds in runs]) / own:.1f}x",
            }
