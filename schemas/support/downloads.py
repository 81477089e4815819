"""The user's cache folder, and downloads into it."""

import os
import shutil
import urllib.request
from http.client import HTTPException

import platformdirs

from wgan.schemas.support import files

TIMEOUT_SECONDS = 30


def cache_path(*parts: str) -> str:
    return os.path.join(platformdirs.user_cache_dir("wgan"), *parts)


def download(url: str, target: str) -> None:
    """Raises OSError on any failure, and leaves no partial file."""
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, files.writing(target) as stream:
            shutil.copyfileobj(response, stream)
    except HTTPException as error:
        raise OSError(repr(error)) from error
