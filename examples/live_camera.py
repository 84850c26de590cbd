"""Track the object in the middle of a RealSense camera's view, with no mesh. Needs `pip install pyrealsense2`."""

import numpy as np
import pyrealsense2 as rs

import novapose as nv

pipeline, align = rs.pipeline(), rs.align(rs.stream.color)
metres_per_step = pipeline.start().get_device().first_depth_sensor().get_depth_scale()


def next_frame():
    frames = align.process(pipeline.wait_for_frames())
    colour, depth = frames.get_color_frame(), frames.get_depth_frame()
    camera = colour.profile.as_video_stream_profile().intrinsics
    K = [[camera.fx, 0, camera.ppx], [0, camera.fy, camera.ppy], [0, 0, 1]]
    metres = np.asarray(depth.get_data()) * np.float32(metres_per_step)
    return nv.Frame(np.array(colour.get_data()), metres, K, timestamp=frames.get_timestamp() / 1000)


for _ in range(30):  # let the exposure settle
    frame = next_frame()
mask = nv.pick(frame, click=(frame.shape[1] / 2, frame.shape[0] / 2))
model = nv.Model.from_view(frame, mask)
tracker = nv.LearningTracker(model)
tracker.start(frame, mask, T_cam_obj=model.T_cam_obj)
try:
    while True:
        estimate = tracker.update(next_frame())
        print(estimate.status, None if estimate.T_cam_obj is None else estimate.T_cam_obj[:3, 3].round(3))
except KeyboardInterrupt:
    tracker.finish().save("object.glb")
