"""The allocators that a JVM can run with."""

import subprocess

ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


def preload(allocator: str, *more: object) -> dict[str, str]:
    """The environment that gives a process this allocator, and more libraries after it."""
    paths = [str(path) for path in more]
    if library := ALLOCATORS[allocator]:
        path = subprocess.check_output(["cc", f"-print-file-name={library}"], text=True).strip()
        if path == library:
            raise LookupError(f"{allocator} is not installed; run tools/bootstrap test")
        paths.insert(0, path)
    return {"LD_PRELOAD": " ".join(paths)} if paths else {}
