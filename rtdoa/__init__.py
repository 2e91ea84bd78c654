"""Where sounds come from, with any array of 2 to 32 microphones. See docs/library.md."""

import lazy_loader

# Each name loads on first use, so that the command does not wait for NumPy to print its help. __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
