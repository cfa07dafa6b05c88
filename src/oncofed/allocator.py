"""Keep freed memory for the next round."""

import ctypes
import platform


def reuse_memory() -> None:
    """Left alone, glibc hands each large array's pages back to the kernel, and fetching them
    again takes up to half of a round's time. This keeps at most 256 MB of them."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in {trim_threshold: 2**28, mmap_threshold: 2**25, arena_max: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)
