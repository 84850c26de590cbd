"""Pictures of one object's pose errors: histograms, trends with outliers, and snapshots."""

from collections.abc import Sequence

import numpy as np

from novapose.app.report.charts import panels, png
from novapose.app.report.overlay import label
from novapose.app.report.page import Picture
from novapose.app.report.portrait import together
from novapose.app.scoring import ScoredTarget
from novapose.core.remesh import simplified
from novapose.evaluation.pose_errors import ObjectMetrics
from novapose.io.formats.images import picture_bytes

# The thesis's two thresholds for each error. Past the second, a frame is an outlier.
TRENDS = {
    "rotation_deg": ("Rotation error (°)", 5.0, 10.0),
    "translation_m": ("Translation error (m)", 0.02, 0.05),
    "pose_error": ("Pose error (Frobenius)", 0.05, 0.13),
    "add_m": ("ADD(-S) (m)", 0.02, 0.05),
}


def trend_chart(errors: Sequence[dict[str, float]]) -> Picture:
    """From the errors of each target in order; those of a target with no pose are empty."""
    with panels(2, len(TRENDS)) as axes:
        for (name, (title, warning, limit)), (above, below) in zip(TRENDS.items(), axes.T, strict=True):
            values = np.array([entry.get(name) for entry in errors], float)
            above.hist(values[np.isfinite(values)], bins=30, histtype="stepfilled")
            above.set_title(title)
            outliers = np.flatnonzero(values > limit)
            below.plot(values, ".-", linewidth=0.5, markersize=2)
            below.plot(outliers, values[outliers], ".", color="tab:red")
            below.axhline(warning, color="tab:orange", linestyle="--", linewidth=1)
            below.axhline(limit, color="tab:red", linestyle="--", linewidth=1)
            below.set_xlabel(f"target ({len(outliers)} outliers)")
        return Picture("Histograms, and errors in order with their thresholds. Outliers are red.", png(axes))


def snapshots(targets: Sequence[ScoredTarget], metrics: ObjectMetrics) -> Picture:
    """Of targets that all have a pose."""
    ranked = sorted(targets, key=lambda s: s.scores.errors["add_m"])
    shape = simplified(metrics.mesh, 4000)
    strips = []
    for name, target in (("best", ranked[0]), ("median", ranked[len(ranked) // 2]), ("worst", ranked[-1])):
        assert target.result is not None
        strips.append(
            together(shape, shape.transformed(np.linalg.inv(target.T_truth) @ target.result.T_cam_obj), 170, 2)
        )
        label(
            strips[-1],
            f"{name}: image {target.shot.scene}/{target.shot.number}, {target.scores.errors['add_m'] * 1000:.1f} mm",
            (2, 12),
        )
    return Picture("The true pose in green and the estimate in red.", picture_bytes(np.hstack(strips), ".jpg"))


def pose_pictures(targets: Sequence[ScoredTarget], metrics: ObjectMetrics | None) -> list[Picture]:
    posed = [target for target in targets if target.result is not None]
    return [
        trend_chart([target.scores.errors for target in targets]),
        *([snapshots(posed, metrics)] if metrics and posed else []),
    ]
