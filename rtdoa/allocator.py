"""For rtdoa's own processes only: a library must leave its host's allocator and garbage collector alone."""

import gc

KEPT_BYTES = 30 << 20  # glibc adapts up to 32 MB
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones. Otherwise each batch faults its pages in anew."""
    bytes(KEPT_BYTES)


def collect_rarely() -> None:
    """What loads at the start stays to the end, and searching it for garbage would take a tenth of that time."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
