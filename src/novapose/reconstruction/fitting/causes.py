"""When a mesh, a mask, depth and intrinsics disagree: which is likeliest to be wrong. Each check raises Misfit."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from novapose.core.camera import project
from novapose.core.errors import Misfit
from novapose.core.frame import Frame
from novapose.core.units import METRES_PER_UNIT, MM, nearest_unit
from novapose.detection.find import is_findable, likeliest
from novapose.reconstruction.fitting.depth_alignment import alignment
from novapose.reconstruction.fitting.sizing import USUAL_UNITS, Sizing
from novapose.reconstruction.fitting.thresholds import CAUSES, SIZES


def check_frame_alignment(frame: Frame, share: float = CAUSES.unaligned) -> None:
    if frame.depth is not None and (found := alignment(frame)).is_off(share):
        raise Misfit(
            f"the depth is not aligned to the colour image: its edges match only when it is scaled by {found.zoom:.2f} "
            f"and shifted by {found.shift:.0f} pixels; align it first, as with RealSense's rs.align"
        )


def check_sensor(frame: Frame, others: Iterable[Frame], *, depth_scale_assumed: bool) -> None:
    """For a frame with no mesh to hold it against. Depth that lags a moving camera looks unaligned now and then."""
    if frame.depth is None or not (known := frame.depth[::4, ::4][frame.depth[::4, ::4] > 0]).size:
        return
    if depth_scale_assumed and (nearest := np.quantile(known, CAUSES.near_outliers)) > CAUSES.far_scene:
        raise Misfit(
            f"the depth shows nothing nearer than {nearest:.3g} m, so its steps are probably not millimetres; state "
            "their length in metres, such as --depth-scale 0.0001 for tenths, or --depth-scale 0.001 if it is right"
        )
    if alignment(frame).is_off(CAUSES.unaligned):
        later = [alignment(other).is_off(CAUSES.unaligned_if_no_fit) for other in others if other.depth is not None]
        if sum(later) >= len(later) / 2:
            check_frame_alignment(frame)


def check_alignment(sizing: Sizing) -> None:
    """For a view that the mesh does not fit."""
    check_frame_alignment(sizing.frame, CAUSES.unaligned_if_no_fit)


def check_distrusted_depth(sizing: Sizing, scale: float) -> None:
    """For a mesh that fits at this scale. If it does so only without its depth, that may lie in the wrong place."""
    found = sizing.at(scale)
    if found["depth_aside"] or not found.is_ok:
        check_frame_alignment(sizing.frame)


def check_depth_step(sizing: Sizing, scale: float, units: tuple[str, ...] = USUAL_UNITS) -> None:
    """For a mesh that fits at this scale. Depth in tenths of a millimetre makes millimetres look like centimetres."""
    distance = 0.0 if sizing.distances is None else sizing.distances[1]
    for name in units:
        for steps in CAUSES.steps_per_mm:
            if (
                abs(np.log(scale / METRES_PER_UNIT[name] / steps)) < SIZES.same_size
                and distance > steps * CAUSES.nearest
            ):
                across = sizing.model.diameter * METRES_PER_UNIT[name]
                other = nearest_unit(scale)
                otherwise = (
                    f"--mesh-units {other}"
                    if other != name and np.isclose(METRES_PER_UNIT[other], scale, CAUSES.exact_unit)
                    else "--fit scale"
                )
                raise Misfit(
                    f"the depth puts the object {distance:.3g} m away and makes it {steps} times as large as the mesh "
                    f"({across * 1000:.0f} mm in {name}), so its steps are probably {1 / steps:g} mm; give "
                    f"--depth-scale {MM / steps:g}, or {otherwise} if the object really is that large"
                )


def _check_calibration(sizing: Sizing, units: str, mend: str) -> None:
    """For a mesh whose shape is right and whose size is a little off."""
    ratio = sizing.best.scale / METRES_PER_UNIT[units]
    if not CAUSES.calibration[0] < max(ratio, 1 / ratio) < CAUSES.calibration[1]:
        return
    # A wrong focal length changes widths and leaves depths alone, where a wrong scale changes both.
    frame = replace(sizing.frame, K=sizing.frame.K @ np.diag([ratio, ratio, 1]))
    refocused = Sizing(sizing.model, frame, sizing.mask).at(METRES_PER_UNIT[units])
    by_focal = refocused.fit_probability >= SIZES.fits and refocused.score > sizing.at(sizing.best.scale).score
    if not (by_focal or sizing.shape_is_right or sizing.by_colour.fit_probability >= CAUSES.true_outline):
        return
    focal = f"the focal length is wrong (about {frame.K[0, 0]:.0f} pixels would fit, not {sizing.frame.K[0, 0]:.0f})"
    biased = "the depth is biased, as a depth network's is (correct it with --depth-scale, or leave it out)"
    first, second = (focal, biased) if by_focal else (biased, focal)
    raise Misfit(
        f"the mesh has the object's shape, but the depth makes the object {abs(ratio - 1):.0%} "
        f"{'larger' if ratio > 1 else 'smaller'} than the mesh in {units}; probably {first}, or else {second}; "
        f"if it is the mesh's size that is off, {mend}"
    )


def check_camera(sizing: Sizing) -> None:
    """For a mesh that fits in no units."""
    check_depth_step(sizing, sizing.best.scale)
    check_frame_alignment(sizing.frame, CAUSES.unaligned if sizing.shape_is_right else CAUSES.unaligned_if_no_fit)
    if (units := nearest_unit(sizing.best.scale)) in USUAL_UNITS and sizing.has_depth:
        _check_calibration(sizing, units, "use --fit scale")


def check_units(sizing: Sizing, units: str) -> None:
    """Refuse stated units that the view plainly contradicts. A view that is merely poor contradicts nothing."""
    stated = METRES_PER_UNIT[units]
    plausible = sizing.is_plausible(stated)
    if plausible and sizing.fits(stated):
        check_distrusted_depth(sizing, stated)
        return
    if not sizing.has_depth:
        return
    scale = sizing.best.scale
    clear = sizing.fits(scale)
    if clear or not plausible:
        check_depth_step(sizing, scale, (units,))
    check_alignment(sizing)
    _check_calibration(sizing, units, "leave its units out and use --fit scale")
    factor = scale / stated
    if plausible and not (clear and max(factor, 1 / factor) >= CAUSES.calibration[1]):
        return
    if not clear and sizing.observation.hidden and CAUSES.least_glimpse < factor < 1:
        return
    if astray := mask_astray(sizing, (units,)):
        raise Misfit(astray)
    likely = nearest_unit(scale)
    if likely != units and abs(np.log(METRES_PER_UNIT[likely] / scale)) < CAUSES.near_unit:
        factor = METRES_PER_UNIT[likely] / stated
        mend = f"its units are probably {likely}"
    elif clear:
        mend = "check the mask and the depth's scale (--depth-scale), or leave the units out to have the mesh scaled"
    else:
        mend = "check that the mask shows this object, the depth's scale (--depth-scale) and the mesh's units"
    wrong = f"{factor:.4g} times too small" if factor > 1 else f"{1 / factor:.4g} times too large"
    diameter = sizing.model.diameter
    raise Misfit(
        f"in {units} the mesh is {diameter * stated:.3g} m across, but the depth shows an object of about "
        f"{diameter * scale:.3g} m; the mesh is {wrong} (a factor of {factor:.4g}), so {mend}"
    )


def mask_astray(sizing: Sizing, units: tuple[str, ...] = USUAL_UNITS) -> str:
    """Words for a mask that the mesh does not fit, if the mesh is found elsewhere in the frame in these units."""
    for scale in (METRES_PER_UNIT[name] for name in units):
        if not is_findable(sizing.model.diameter * scale) or sizing.fit_probability(scale) >= CAUSES.no_fit:
            continue
        model = sizing.model.scaled(scale)
        frame = sizing.frame
        if (found := likeliest(model, frame)) is not None:
            x, y = project(model.centre_at(found.T_cam_obj)[None], frame.K, frame.distortion)[0]
            return f"the mesh does not fit in the mask, but it does fit at pixel ({x:.0f}, {y:.0f}); check the mask"
    return ""
