"""For rtdoa's own processes only: a library must leave its host's allocator alone."""

KEPT_BYTES = 30 << 20  # glibc adapts up to 32 MB


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones. Otherwise each batch faults its pages in anew."""
    bytes(KEPT_BYTES)
