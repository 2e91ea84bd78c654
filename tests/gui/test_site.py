import msgspec
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor, QImage

from rtdoa.gui.site_window import SiteWindow
from rtdoa.outputs.colours import source_colour
from rtdoa.sites.playback import WatchedSite
from rtdoa.sites.session import SiteSessionWriter, stored_reports, stored_site
from rtdoa.sites.site import Site
from tests.gui.test_window import drop
from tests.sites.geometry import fused, site_of


def colour_at(plan, x_m, y_m):
    return plan.grab().toImage().pixelColor(plan.pixel(x_m, y_m).toPoint())


def test_the_demo_of_a_site_opens_from_the_menu_and_places_its_talker(window, until):
    next(action for action in window.findChildren(QAction) if action.text() == "Demo of a site").trigger()
    until(lambda: window.findChild(SiteWindow))
    site_window = window.findChild(SiteWindow)
    until(lambda: site_window.positions.rowCount(), 60)
    assert abs(float(site_window.positions.item(0, 1).text()) - 2.2) < 0.3 and window.controller.engine is None
    shown = site_window.shown
    window.close()
    assert shown.finished and shown.failure is None


def test_a_site_records_by_its_button_and_outlasts_a_folder_that_cannot_be_made(window, until, tmp_path, monkeypatch):
    def press(wanted_next):
        until(site_window.record.isEnabled, 60)
        site_window.record.trigger()
        until(wanted_next, 60)

    told = []  # on a busy machine, "is late" may replace a notice before it is drawn
    monkeypatch.setattr(WatchedSite, "news", property(lambda _: told[-1], lambda _, news: told.append(news)), False)
    (tmp_path / "file").touch()
    window.controller.preferences.recordings = str(tmp_path / "file")
    next(action for action in window.findChildren(QAction) if action.text() == "Demo of a site").trigger()
    until(lambda: window.findChild(SiteWindow))
    site_window = window.findChild(SiteWindow)
    press(lambda: "Cannot record" in str(told))
    window.controller.preferences.recordings = str(tmp_path / "kept")
    press(lambda: site_window.time.text() >= "● recording  0:01")
    press(lambda: "Saved" in str(told))
    (folder,) = (tmp_path / "kept").iterdir()
    assert list(stored_reports(folder, stored_site(folder)))[-1].time >= 1
    assert len(list(folder.glob("array-*/audio.wav"))) == 3 and not site_window.shown.finished


def test_a_session_replays_over_its_own_copy_of_the_picture(window, until, qtbot, tmp_path):
    picture = QImage(60, 60, QImage.Format.Format_RGB32)
    picture.fill(QColor("blue"))
    picture.setPixelColor(5, 5, QColor("red"))
    picture.scaled(600, 600).save(str(tmp_path / "room.png"))
    site = Site.of(msgspec.structs.replace(site_of().file, picture=str(tmp_path / "room.png"), picture_width=6.0))
    writer = SiteSessionWriter(tmp_path / "s", site, print)
    for report in fused(site, lambda t: [(3.0, 2.5, 1.5)] * (t > 5), 8):
        writer.add(report)
    writer.close()
    (tmp_path / "room.png").unlink()
    drop(window, tmp_path / "s")
    until(lambda: window.findChild(SiteWindow))
    replay = window.findChild(SiteWindow)
    replay.play.trigger()
    qtbot.keyClick(replay.slider, Qt.Key.Key_End)
    until(lambda: replay.positions.rowCount() == 1)
    assert colour_at(replay.plan, 0.55, 5.45).red() > 100 > colour_at(replay.plan, 0.55, 0.55).red()
    assert abs(colour_at(replay.plan, 3.06, 2.5).hue() - QColor(source_colour(1)).hue()) < 5
    qtbot.keyClick(replay.slider, Qt.Key.Key_Home)
    until(lambda: replay.positions.rowCount() == 0)
