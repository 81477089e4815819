"""Recognises files that are intact but in a format that we do not read, and says how to convert each kind."""

import re

from wgan.components.images import names

HEAD_BYTES = 512
_CIFAR_RECORDS = (1 + 3 * 32 * 32, 2 + 3 * 32 * 32)  # One label byte, or CIFAR-100's two.
_AS_ARRAYS = "save its images and labels as .npz"
_AS_PNG = "convert it to PNG"
# Most raw files begin as a TIFF does, whose first page is only a small preview.
RAW_SUFFIXES = ("arw", "cr2", "cr3", "dng", "nef", "orf", "pef", "raf", "rw2", "srw")
IN_PARTS = "a part of a zip archive in parts: join them with `zip -s 0 NAME.zip --out whole.zip`"
# Each kind has a pattern for its first bytes, its suffixes, and a description.
_KINDS = (
    (rb"version https://git-lfs", "", "a Git LFS pointer in place of the file: run `git lfs pull`"),
    (rb".{128}DICM", "dcm dicom", f"a DICOM file, which is not read: {_AS_PNG}, such as with pydicom or dcmtk"),
    (rb"MATLAB \d", "mat", f"a MATLAB file, which is not read: load it with SciPy or h5py, and {_AS_ARRAYS}"),
    (rb"7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd", "", "a 7z, RAR or Zstandard archive: repack it as zip or tar"),
    (rb"\x80[\2\3][}\](c]|\x80[\4\5]\x95", "pkl pickle", f"a Python pickle, which is never loaded: {_AS_ARRAYS}"),
    (rb"", "pt pth", f"a PyTorch file, which is not read: {_AS_ARRAYS}"),
    (rb".{344}n[+i]1\0|NRRD0", "nii", "a NIfTI or NRRD volume, which is not read: save its slices as .npy"),
    (rb"SIMPLE  =", "", f"a FITS file, which is not read: {_AS_PNG}, or save its images as .npy"),
    (rb"ARROW1", "arrow", "an Arrow file, which is not read: save it as Parquet"),
    (rb"", "mdb", "an LMDB database, which is not read: export its images to a folder"),
    (rb"\0\0\0\x0c(jP  |JXL )|\xff\x4f\xff\x51", "jxl", f"a JPEG 2000 or JPEG XL file, which is not read: {_AS_PNG}"),
    (rb"8BPS\0|v/1\x01", "", f"a Photoshop or OpenEXR file, which is not read: {_AS_PNG}"),
    (rb"%PDF-", "", "a PDF file, which is not read: save its pages as images"),
    (rb"", " ".join(RAW_SUFFIXES), f"a camera's raw file, which is not read: {_AS_PNG}"),
    (rb"PK\x07\x08", "", IN_PARTS),
    # Cached results hold this text, and are matched against it. Changing it needs a new DECODING_VERSION.
    (rb"", "pbm pgm ppm pnm tga ico svg", f"a picture in a format that is not read: {_AS_PNG}"),
    (rb"", "mp4 mov avi mkv webm", "a video, which is not read: save its frames as images"),
    (rb"\s*(?i:<!doctype html|<html)", "", "a web page: if it should be data, download it again"),
)
PICTURES = frozenset(description for *_, description in _KINDS if _AS_PNG in description)


def is_raw(name: str) -> bool:
    return names.suffix(name)[1:] in RAW_SUFFIXES


def describe(head: bytes, name: str, size: int) -> str | None:
    """Returns None for a file of any other kind. `head` is its first HEAD_BYTES."""
    suffix = names.suffix(name)[1:]
    for magic, _, description in _KINDS:
        if magic and re.match(magic, head, re.DOTALL):
            return description
    if suffix == "bin" and size and any(size % record == 0 for record in _CIFAR_RECORDS):
        return f"one of CIFAR's binary batches, which are not read: use the data set's Parquet files, or {_AS_ARRAYS}"
    return next((description for _, suffixes, description in _KINDS if suffix in suffixes.split()), None)
