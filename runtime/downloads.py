"""The user's cache folder, and downloads into it."""

import os

import platformdirs

TIMEOUT_SECONDS = 30


def cache_path(*parts: str) -> str:
    return os.path.join(platformdirs.user_cache_dir("wgan"), *parts)


def fetch(url: str, sha256: str | None, *parts: str) -> str:
    """Returns `cache_path(*parts)`, after downloading `url` to it if it is missing or has another checksum.

    Raises OSError on any failure, and leaves no partial file.
    """
    import pooch

    path = cache_path(*parts)
    folder, name = os.path.split(path)
    is_new = not os.path.exists(path)
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, sha256, name, folder, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS))
    except ValueError as error:
        raise OSError(str(error) if isinstance(error, OSError) else "the download has the wrong checksum") from error
    if is_new:
        os.chmod(path, 0o644)  # pooch leaves it private, but an image's cache is read by other users.
    return path
