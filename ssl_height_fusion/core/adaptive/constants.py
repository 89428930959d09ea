"""Every hand-set number in the adaptive method. All else is trained, or learned in flight."""

# Gathering readings into ticks
TICK_S = 0.085  # the shortest tick: a 10 Hz sensor with jitter still gets one for each reading
LONGEST_TICK_S = 5.0  # a longer silence leaves nothing of the motion to carry over
LONG_AGO_S = 60.0  # ages stop counting here, as training flights are not much longer
STALE_S = 0.5  # an older reading says nothing of the present
ECHO_GATE = 8.0  # readings this many jitters from their tick's median are false echoes
JITTER_READINGS = 30.0  # enough to know a sensor's jitter to a fifth
GLITCH_M = 15.0  # no altitude moves this far between two readings, plus as much for each second
GLITCH_READINGS = 3  # so many glitches in a row are a new level

# What the network is shown
SCALES_S = (0.3, 1.0, 3.0, 10.0)  # from a controller's wobble to a barometer's gusts
RECENT_S = 2.0  # long enough to average noise, short enough to show a fault's start
LASTING_TICKS = 900.0  # what is learned of the vehicle fades over about 90 s of flight
WARM_TICKS = 300.0  # an earlier flight counts as 30 s of this one, so that a change soon shows
RESOLUTION_M = 0.01  # no controller cares about less, and it keeps ratios finite
AIRBORNE_M = 0.5  # lower down, the ground and the wash say little about flight
MOST_READINGS = 5.0  # in a tick: faster sensors look alike, as their errors are shared

# The filter
UNKNOWN_M2 = 100.0  # of an origin before its first reading, and of a height that nothing has shown
SCALE_ERRORS = (-0.95, 1.5)  # from a range ten times too long, to the paper's barometer and more
TAIL_FREEDOM = 3.0  # Student's t, the heaviest tail that has a variance, doubts a far reading
SHARPNESS = 4  # the weights' power when publishing: the likeliest rules, yet training has a slope
RETHINKING = 0.3  # the most of a doubted change that one tick takes back, so that no freak decides

# The range's likelihood
LOWEST_KNOT_M, KNOT_RATIO, KNOTS = 0.3, 1.7, 10  # 0.3 to 36 m; fixed by `model_surfaces`
TILT_UNIT_RAD = 0.5  # the same
START_NOISES_M = (0.02, 0.006, 0.06, 0.18)  # one surface each, from a laser to a poor sonar
START_LOG_ODDS = -4.5  # one reading in a hundred is false or lost, until the flight says otherwise
ECHO_M = 1.0  # the mean error of a false echo
SURFACE_S = 20.0  # the usual time over one kind of ground
NEIGHBOUR_SHARE = 0.05  # of a reading's lesson goes to heights that it wasn't taken at

# The barometer's kNN
PAIR_S = 0.5  # closer pairs would share one gust
BUFFER_PAIRS = 1000  # eight minutes, which a refit takes in well under the 3 ms that it may stall
REFIT_PAIRS = 12  # a refit every 6 s
NEIGHBOURS = 24  # they span several gusts
DRIFT_PAIRS = 61  # the barometer's mean error over 30 s is drift, and not part of the mapping
TILTS_RAD = (0.0, 0.08, 0.16, 0.32)  # where the mapping is tabulated, from hover to fast flight

# Publishing
EASING_S = 2.0  # a correction enters the altitude over this time, so that controllers feel no step
STILL_MPS2 = 0.06  # a parked vehicle's accelerometer varies by less, and a flying one's by more
STEP_M = 0.15  # a quick change in the ground counts as a step from a stair's height up
AGREEING_SIGMAS = 3.0  # a height covers another that is within this many of its sigmas

# Tuning
# What each entry of `model_noise` is compared with, fixed by that format. See docs/tuning.md.
TYPICAL_NOISE = (1.0, 0.03, 0.25, 0.05, 0.18, 0.04, 0.002, 0.25, 0.1, 0.04, 0.005, 0.04)
TUNING_LIMIT = 1.5  # `model_noise` moves a noise by no more than this factor, as the network adapts
