"""Arrays on other machines: rtdoa's own MQTT output, fed with simulated bearings, each by its own clock."""

import threading
import time

import numpy as np

from rtdoa import Report
from rtdoa.outputs.mqtt import Broker, MqttPublisher
from tests.sites.geometry import STEP_S, sources_at


class Nodes:
    """Set `delays_s` for one to lag, or to infinity for it to be lost. `origins_s` are where their clocks started."""

    def __init__(self, site, port, talkers_m):
        self._site, self._talkers_m, self._closing = site, talkers_m, threading.Event()
        self._publishers = [MqttPublisher(Broker.parse(str(port)), entry.topic) for entry in site.file.arrays]
        self.delays_s, self.origins_s = (
            np.zeros(len(site.stations)),
            time.monotonic() - 99.0 * np.arange(1, 1 + len(site.stations)),
        )
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()
        for publisher in self._publishers:
            publisher.close()

    def _run(self):
        rng, waiting = np.random.default_rng(0), [[] for _ in self._publishers]
        while not self._closing.wait(-time.monotonic() % STEP_S):
            now_s = time.monotonic()
            for n, (station, queue) in enumerate(zip(self._site.stations, waiting, strict=True)):
                report = Report(float(now_s - self.origins_s[n]), sources_at(station, self._talkers_m, now_s, rng))
                queue.append((now_s, report))
                while queue and queue[0][0] + self.delays_s[n] <= now_s:
                    self._publishers[n].put([queue.pop(0)[1]])
