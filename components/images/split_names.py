"""Tells which names of folders, files and cells stand for a collection's own splits."""

import re
from collections.abc import Collection, Iterable

_FILLER = "(?:data)?sets?|data|images?|imgs?|split"
_SPLIT = re.compile(
    r"(?<![a-z])(?:(train(?:ing|val)?)|test(?:ing)?|val(?:id(?:ation|ate)?)?|eval(?:uation)?|dev|t10k"
    rf"|h[eo]ld[\W_]?out)(?:{_FILLER})?(?![a-z])",
    re.IGNORECASE,
)
PART_NUMBER = re.compile(r"\d+-of-\d+.*|(?<=^part-)\d+-.*")  # Hugging Face and Spark follow it with a hash.


def splits(siblings: Collection[str]) -> dict[str, bool]:
    """Returns those of one folder's entries that are splits, and whether each is for training.

    Next to bus/ and car/, train/ is a class. It is a split only next to a folder like test/, or if it stands alone.
    """
    parsed = {name: found for name in siblings if (found := _as_split(name))}
    seen = {(is_train, rest.lower()) for is_train, rest in parsed.values()}
    nothing_else = len(parsed) == len(siblings)
    return {
        name: is_train
        for name, (is_train, rest) in parsed.items()
        # The last is for train/ with public_test/ and private_test/.
        if (not is_train, rest.lower()) in seen or (nothing_else and (not rest or (not is_train, "") in seen))
    }


def are_splits(labels: Iterable[str]) -> bool:
    """Whether a column or an array with these values says each image's split, and not its class."""
    distinct = set(labels) - {""}
    return bool(distinct) and len(splits(distinct)) == len(distinct)


def holds_splits(values: Iterable[str]) -> bool:
    """Whether a column holds the splits. It may have other values besides those for training and testing."""
    distinct = set(values)
    return are_splits(distinct) or len(set(splits(distinct).values())) == 2


def could_be_split(name: str) -> bool:
    return _as_split(name) is not None


def without_splits(siblings: Collection[str]) -> dict[str, str]:
    """Maps each split's name to the class in it: trainA and testA to A, trainB and testB to B, and train to ""."""
    parsed = {name: found for name in splits(siblings) if (found := _as_split(name))}
    trained = {rest.lower(): rest for is_train, rest in sorted(parsed.values()) if is_train}
    return {name: trained.get(rest.lower(), "") if len(trained) > 1 else "" for name, (_, rest) in parsed.items()}


def _as_split(name: str) -> tuple[bool, str] | None:
    """Returns whether a name such as seg_train or val2017 says training, and the other words in it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", PART_NUMBER.sub("", name))
    if not (match := _SPLIT.search(spaced)):
        return None
    words = re.findall(r"[^\W\d_]+", f"{spaced[: match.start()]} {spaced[match.end() :]}")
    return bool(match[1]), "_".join(word for word in words if not re.fullmatch(_FILLER, word.lower()))
