"""Tells the folders that are classes from those that are splits, shards or mere wrapping."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

Folder = tuple[str, ...]  # Its names, from the source down.

_FILLER = "(?:data)?sets?|data|images?|imgs?|split"
_SPLIT = re.compile(
    r"(?<![a-z])(?:(train(?:ing|val)?)|test(?:ing)?|val(?:id(?:ation)?)?|eval(?:uation)?|dev|t10k"
    rf"|h[eo]ld[\W_]?out)(?:{_FILLER})?(?![a-z])",
    re.IGNORECASE,
)
_MASKS = re.compile(r"(.*[\W_])?(masks?|labels?|annotations?|segmentations?|gt|ground[\W_]?truth)", re.IGNORECASE)
# Hugging Face and Spark follow a part's number with a hash.
_PART_NUMBER = re.compile(r"\d+-of-\d+.*|(?<=^part-)\d+-.*")
_WRAPPER = re.compile(r"(jpeg)?images?|imgs?", re.IGNORECASE)
_NAMED_SHARD = re.compile(
    rf"(.*[\W_])?(shard|part|chunk|batch|fold|vol(ume)?|{_FILLER})[\W_]?\d+(-of-\d+)?", re.IGNORECASE
)
_HASH = re.compile(r"[0-9a-f]{16,}\.\w+")


def classes(contents: Mapping[Folder, Sequence[str]], keep_single: bool = False) -> dict[Folder, str]:
    """Returns each folder's class, or "", from the names of the images that lie in each.

    The class is the innermost name that tells folders apart. With `keep_single`, a name that all share is one too.
    """
    meant: dict[Folder, str] = {}  # What is left of a folder's name as a class, where that is not all of it.
    for parent, children in _children(contents).items():
        wrapping = list(filter(is_wrapper, children)) if len(children) == 1 else []
        wrapping += filter(is_wrapper, children) if masks(children) else []
        files = {
            name: itertools.chain.from_iterable(map(contents.__getitem__, each)) for name, each in children.items()
        }
        left = _without_splits(children) | dict.fromkeys((*wrapping, *_shards(files)), "")
        meant |= {(*parent, name): rest for name, rest in left.items()}
    chains = {
        folder: tuple(filter(None, (meant.get(folder[:depth], name) for depth, name in enumerate(folder, 1))))
        for folder in contents
    }
    chains = _without_inner_shards(chains)
    distinct = list(set(chains.values()) - {()})
    if keep_single and len(distinct) == 1:
        return {folder: "".join(chain[-1:]) for folder, chain in chains.items()}
    start = shared_start(distinct)
    end = shared_start([chain[start:][::-1] for chain in distinct])
    # In cat/ beside old/cat/, the shared name is all that the first has, so it is the class of both.
    end = end if all(len(chain) > start + end for chain in distinct) else 0
    return {folder: "".join(chain[start : len(chain) - end][-1:]) for folder, chain in chains.items()}


def shared_start(folders: Iterable[Sequence[str]]) -> int:
    """Returns how many names they all begin with."""
    return sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))


def file_classes(stems: Collection[str], keep_numbers: bool = False) -> dict[str, str]:
    """Returns the class of each file of many images, by its name, or nothing if they are parts of one collection.

    Names such as 0 and 1 could be either, and are classes only with `keep_numbers`.
    """
    found = {stem: stem for stem in stems} | _without_splits(stems)
    distinct = set(found.values())
    if len(distinct) < 2 or "" in distinct or any(map(_PART_NUMBER.search, stems)):
        return {}
    if any(_NAMED_SHARD.fullmatch(name) or is_wrapper(name) for name in distinct):
        return {}
    pattern, *others = {re.sub(r"\d+", "", name) for name in distinct}
    is_class = others or re.search("class|label|digit", pattern, re.IGNORECASE) or (keep_numbers and len(pattern) <= 1)
    return found if is_class else {}


def splits(siblings: Collection[str]) -> dict[str, bool]:
    """Returns those of one folder's entries that are splits, and whether each is for training.

    Beside bus/ and car/, train/ is a class. It is a split beside its counterpart, or where there is nothing else.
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


def masks(siblings: Collection[str]) -> list[str]:
    """Returns the folders such as masks/, if images/ is all that lies beside them."""
    others = [name for name in siblings if not is_wrapper(name)]
    return others if len(others) < len(siblings) and all(map(_MASKS.fullmatch, others)) else []


def mask_folders(folders: Iterable[Folder]) -> list[Folder]:
    return sorted((*parent, name) for parent, children in _children(folders).items() for name in masks(children))


def outermost_splits(folders: Collection[Folder]) -> dict[Folder, bool]:
    """Returns the splits that lie in no other split, and whether each is for training."""
    found = {
        (*parent, name): is_train
        for parent, children in _children(folders).items()
        for name, is_train in splits(children).items()
    }
    return {folder: side for folder, side in found.items() if not any(folder[:n] in found for n in range(len(folder)))}


def is_wrapper(name: str) -> bool:
    return _WRAPPER.fullmatch(name) is not None


def could_be_split(name: str) -> bool:
    return _as_split(name) is not None


def _as_split(name: str) -> tuple[bool, str] | None:
    """Returns whether a name such as seg_train or val2017 says training, and the other words in it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _PART_NUMBER.sub("", name))
    if not (match := _SPLIT.search(spaced)):
        return None
    words = re.findall(r"[^\W\d_]+", f"{spaced[: match.start()]} {spaced[match.end() :]}")
    return bool(match[1]), "_".join(word for word in words if not re.fullmatch(_FILLER, word.lower()))


def _without_splits(siblings: Collection[str]) -> dict[str, str]:
    """Returns what tells the splits among these apart: A and B of trainA, testA, trainB and testB, and else ""."""
    parsed = {name: found for name in splits(siblings) if (found := _as_split(name))}
    trained = {rest.lower(): rest for is_train, rest in sorted(parsed.values()) if is_train}
    return {name: trained.get(rest.lower(), "") if len(trained) > 1 else "" for name, (_, rest) in parsed.items()}


def _children(folders: Iterable[Folder]) -> dict[Folder, dict[str, list[Folder]]]:
    """For each folder on the way to these: its children's names, each with those of `folders` that lie in it."""
    found: dict[Folder, dict[str, list[Folder]]] = defaultdict(lambda: defaultdict(list))
    for folder in folders:
        for depth, name in enumerate(folder):
            found[folder[:depth]][name].append(folder)
    return found


def _shards(siblings: Mapping[str, Iterable[str]]) -> list[str]:
    """Returns the folders, given with their files, that only cut a long collection into pieces."""
    if all(map(_NAMED_SHARD.fullmatch, siblings)):
        return list(siblings)
    if all(re.fullmatch("[0-9a-f]{1,2}", name) for name in siblings):  # The first digits of each file's hash.
        hashed = all(_HASH.fullmatch(file) and name in file[:6] for name, each in siblings.items() for file in each)
        return list(siblings) if hashed else []
    if not all(name.isdecimal() for name in siblings):
        return []
    # Classes are numbered too. In shards, the files' own numbers run on from each folder to the next.
    names = sorted(siblings, key=int)
    numbers = [[int(found[-1]) for file in siblings[name] if (found := _numbers(file))] for name in names]
    if not all(numbers) or any(max(one) >= min(other) for one, other in itertools.pairwise(numbers)):
        return []
    if len(names[0]) >= 5 and names[0].startswith("0"):
        return names
    # Nor are 0 to 9 shards, whatever their files: 000, 001 and so on are, and 0, 1000 and so on.
    counts_up = int(names[0]) == 0 and len(names[min(1, len(names) - 1)]) >= 3
    evenly_filled = len(set(map(len, numbers[:-1]))) <= 1 and len(numbers[-1]) <= len(numbers[0])
    return names if counts_up and evenly_filled else []


def _without_inner_shards(chains: dict[Folder, Folder]) -> dict[Folder, Folder]:
    """Drops the numbers of cat/000, cat/001 and dog/000, where each of several named folders counts up from 000."""
    cut = {
        folder: chain[:-1] if re.fullmatch(r"\d{3,}", chain[-1]) else chain for folder, chain in chains.items() if chain
    }
    from_zero = {cut[folder] for folder in cut if any(re.fullmatch("000+", name) for name in folder)}
    are_shards = len(from_zero) > 1 and () not in from_zero and from_zero == set(cut.values())
    return chains | cut if are_shards else chains


def _numbers(file_name: str) -> list[str]:
    return re.findall(r"\d+", file_name.partition(".")[0])
