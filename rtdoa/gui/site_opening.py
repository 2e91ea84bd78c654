"""Opens a site from the main window, which first lets go of its own device."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from rtdoa.errors import RtdoaError
from rtdoa.gui import dialogs
from rtdoa.gui.controller import EngineController
from rtdoa.gui.site_window import SiteWindow
from rtdoa.gui.theme import Theme
from rtdoa.sessions.recording import is_site_session
from rtdoa.sites.live import LiveSite
from rtdoa.sites.scenes import demo_scene
from rtdoa.sites.site import load_site


def open_site(
    parent: QWidget, controller: EngineController, theme: Theme, path: Path | None, switch_theme: Callable[[], None]
) -> None:
    """A site file, a site's session or, for None, the demo."""

    def show(given: LiveSite | Path) -> None:
        try:
            window = SiteWindow(given, theme, controller.preferences)
        except RtdoaError as error:
            controller.told.emit(str(error))
        else:
            window.setParent(parent, Qt.WindowType.Window)
            window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            window.theme_switched.connect(switch_theme)
            window.show()

    try:
        if path is None:
            scene = demo_scene()
            controller.let_go(lambda: show(LiveSite(scene.site, scene=scene)))
        elif is_site_session(path):
            controller.let_go(lambda: show(path))
        elif not (site := load_site(path)).remote:
            controller.let_go(lambda: show(LiveSite(site)))
        else:
            address, text = QLineEdit("1883"), "Some of its arrays report through MQTT. Positions are sent there too."

            def connect() -> None:
                running = LiveSite(site, broker=address.text().strip() or "1883")
                controller.let_go(lambda: show(running))

            dialogs.ask(parent, "Broker", text, {"Port, or host:port": address}, connect, "Connect")
    except RtdoaError as error:
        controller.told.emit(str(error))
