"""The thesis's global registration: FPFH features and RANSAC, by Open3D."""

from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.core.extras import optional
from novapose.core.measures import surface_samples
from novapose.core.mesh import Mesh

_POINTS = 30_000
_NORMAL_MM, _FEATURE_MM, _INLIER_MM = 14.0, 35.0, 10.5
_LEAST_FITNESS = 0.1


def described(cloud: Any, normal_radius: float, feature_radius: float) -> Any:
    """The FPFH features of an Open3D point cloud, which gets its normals on the way."""
    o3d = optional("open3d", "open3d")
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(normal_radius, 30))
    return o3d.pipelines.registration.compute_fpfh_feature(
        cloud, o3d.geometry.KDTreeSearchParamHybrid(feature_radius, 100)
    )


def ransac(clouds: Any, features: Any, reach: float, points: int, iterations: int, mutual: bool = True) -> Any:
    """Open3D's result for the transform from the first cloud to the second."""
    steps = optional("open3d", "open3d").pipelines.registration
    checks = [steps.CorrespondenceCheckerBasedOnEdgeLength(0.9), steps.CorrespondenceCheckerBasedOnDistance(reach)]
    rigid = steps.TransformationEstimationPointToPoint(False)
    stop = steps.RANSACConvergenceCriteria(iterations, 0.999)
    return steps.registration_ransac_based_on_feature_matching(
        *clouds, *features, mutual, reach, rigid, points, checks, stop
    )


def fpfh_ransac(moving: Mesh, fixed: Mesh, millimetre: float, seed: int) -> Array:
    """`T_fixed_moving`, or the identity if too little fits."""
    o3d = optional("open3d", "open3d")
    rng = np.random.default_rng(seed)
    clouds = []
    o3d.utility.random.seed(seed)
    for mesh in (moving, fixed):
        points, normals = surface_samples(mesh, _POINTS, rng)
        clouds.append(o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)))
        clouds[-1].normals = o3d.utility.Vector3dVector(normals)  # estimated normals keep the side of these
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        features = [described(cloud, _NORMAL_MM * millimetre, _FEATURE_MM * millimetre) for cloud in clouds]
        result = ransac(clouds, features, _INLIER_MM * millimetre, 4, 4_000_000)
    return np.array(result.transformation) if result.fitness > _LEAST_FITNESS else np.eye(4)
