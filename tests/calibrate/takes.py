"""A faulty array on a turntable."""

from dataclasses import replace

import numpy as np

from rtdoa.calibrate.signal import cycle
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter, Faults, render
from tests.helpers import RATE_HZ

SWEEPS = np.tile(cycle(RATE_HZ), 2)


def take(array, azimuth_deg, signal=SWEEPS, snr_db=30, room=None):
    faults = Faults.random(len(array), 0.003, 3, 15, np.random.default_rng(4))
    turned = replace(faults.misplaced(array), turn_deg=array.turn_deg - azimuth_deg)
    heard = render(turned, [Emitter(signal, 0, distance_m=1.3)], room=room or Room(0.4), snr_db=snr_db)
    audio = np.zeros((len(heard), max(array.channels) + 1), np.float32)
    audio[:, array.channels] = faults.colour(heard.T, RATE_HZ).T
    return audio
