from rtdoa import Setup
from rtdoa.audio.feed import demo_feed
from rtdoa.engine.live import LiveEngine
from rtdoa.simulate.demo import DemoScene
from tests.helpers import LINE


def test_a_turned_lines_sources_stay_on_the_dial(window, until):
    engine = LiveEngine(demo_feed(scene := DemoScene(LINE)), Setup(LINE), heading=lambda _: 180)
    engine.watched().start()
    window.controller.adopt(engine, scene)
    until(lambda: window.panels.table.sources)
    polar = window.panels.views.polar
    assert all(polar.rect().contains(polar.point(s.azimuth, 1).toPoint()) for s in window.panels.table.sources)
    assert window.panels.spectrum.viewRange()[0][1] >= 360
