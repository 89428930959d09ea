"""The paper's AR.Drone flight, fetched from its author's repository."""

import shutil
from pathlib import Path

import pooch

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.output import atomic_output

URL = (
    "https://raw.githubusercontent.com/guidoAI/self_supervised_learning_notebook/"
    "7e9da73f7a48177086b23e2492eb940f0f50d2e0/data.mat"
)
SHA256 = "5410d9b28b08562eea49bece38c148d07c49a224858c36b3d16e95009e2c1934"

_TIMEOUT_S = 15
_MAX_BYTES = 10**7


def cached_ardrone() -> Path | None:
    """The cached copy, if there is a sound one."""
    return _cache() if _is_ardrone(_cache()) else None


def fetch_ardrone(local_copy: Path | None = None) -> Path:
    """The path of data.mat in the cache, put there from `local_copy` or by a download."""
    cache = _cache()
    if local_copy:
        if not _is_ardrone(local_copy):
            cause = "has the wrong SHA-256" if local_copy.is_file() else "is not a file"
            raise HeightFusionError(f"{local_copy} {cause}: download {URL} and pass that")
        if not cached_ardrone():
            with atomic_output(cache) as draft:
                shutil.copyfile(local_copy, draft)
        return cache
    cache.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S)
    try:
        pooch.retrieve(URL, SHA256, cache.name, cache.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        cause = f"failed ({type(error).__name__})"
        cause = cause if isinstance(error, OSError) else "has the wrong SHA-256"
        raise HeightFusionError(
            f"the download {cause}: get {URL} another way and pass it with --from FILE"
        ) from None
    return cache


def _cache() -> Path:
    return Path(pooch.os_cache("ssl_height_fusion"), "ardrone.mat")


def _is_ardrone(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _MAX_BYTES and pooch.file_hash(path) == SHA256
