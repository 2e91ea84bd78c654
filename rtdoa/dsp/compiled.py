"""The one way in which kernels are compiled. They are kept on disk, so only the first run after an install waits."""

import numba

# Not "nnan" or "ninf": those would let a broken sample become any number at all.
kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp", "nsz", "afn"})
