"""The constants that the kernels compile in. Lengths are in object diameters."""

CROP = 112  # pixels along a side of the square that the engine works in
CROP_HALF_WIDTH = 0.62  # how far that square reaches from the mask's centre, at least
ENOUGH_DEPTH = 0.3  # of a mask; with less, depth shows neither the distance of an object nor its shape

# How far each kind of evidence is trusted. A term counts as this many independent measurements.
DEPTH_MEASUREMENTS = 200.0
OUTLINE_MEASUREMENTS = 60.0
COLOUR_MEASUREMENTS = 150.0
PLANE_MEASUREMENTS = 30.0

MODEL_ERROR = 0.004  # of a known surface
GUESS_ERROR = 0.04  # of a surface that no camera saw
GUESS_COLOUR_WEIGHT = 0.15  # of such a surface, against 1 for a known one
COLOUR_NOISE = 0.04  # in log intensity; contrast below this is not texture
OCCLUDER_GAP = 0.03  # something this much nearer or farther than the model is clearly before or behind it
UPRIGHT_REACH = 0.25  # radians; a model tilted less than this from how it first stood is taken to stand so again
PLANE_REACH = 0.15  # an object this near the supporting plane is taken to rest on it

# Standard deviations of the step that the solver expects; they hold still what the data leaves free.
STEP_RADIANS = 0.15
STEP_LENGTH = 0.1
