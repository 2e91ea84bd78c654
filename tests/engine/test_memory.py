import gc
import weakref

from rtdoa import listen


def test_a_closed_input_is_freed_without_the_collector(card):
    """The command collects rarely, and every change of input would leave megabytes behind."""
    gc.disable()
    try:
        with listen() as reports:
            next(reports)
            engine = reports._engines[0]
        held = [weakref.ref(part) for part in (engine, engine.feed.ring, engine._localizer)]
        del engine, reports
        assert [part() for part in held] == [None] * 3
    finally:
        gc.enable()
