"""The one way in which kernels are compiled. They are kept on disk, so only the first run after an install waits."""

import logging
from typing import Any

import numba
from numba.core import event

# Not "nnan" or "ninf": those would let a broken sample become any number at all.
_ARITHMETIC: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"}}
kernel = numba.njit(cache=True, nogil=True, **_ARITHMETIC)
# Only a kernel may call one of these. Without a way in from Python, it compiles in less time.
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
subroutine = numba.njit(**_ARITHMETIC, **_UNWRAPPED)


class _Notice(event.Listener):
    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("rtdoa."):
            self.told = True
            logging.getLogger("rtdoa").warning(
                "Compiling for this machine. It can take half a minute, and happens once."
            )

    def on_end(self, _ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
