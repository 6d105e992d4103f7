"""How names are compared: those of classes and groups, of splits, and of folders."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

# The names of each kind of split, in order of preference.
TRAINING_SPLITS = ("train", "training", "trainval")
_KINDS_OF_SPLIT = (
    TRAINING_SPLITS,
    ("calibration", "calib", "cal"),
    ("val", "valid", "validation", "dev", "eval"),
    ("test", "testing"),
)
_SYNONYMS = {name: names for names in _KINDS_OF_SPLIT for name in names}

# Words that tell what kind of file a folder holds, and nothing about what its images show.
_PLAIN = (
    "(jpe?g|png)?(images?|imgs?)|photos|pictures|pics|annotations?|annots?|anns?|labels?|xmls?|"
    "txt|jsons?|csvs?|(meta)?data|(data|sub)?sets?|splits?|lists|files|obj|seg|yolo|coco|voc"
)
_PLAIN_WORD = re.compile(f"jpe?g|{_PLAIN}")
_SPLIT_WORD = re.compile(f"({'|'.join(_SYNONYMS)})({_PLAIN})?")


def composed(name: str) -> str:
    """Join each accent to its letter, as in the names of classes. macOS keeps the two apart.

    Parameters
    ----------
    name : str

    Returns
    -------
    str
    """
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """``name`` without what file systems disagree on: letter case and the form of accents."""
    return composed(name).casefold()


def loosely(name: str) -> str:
    """``name`` without what slips in: letter case, full-width letters, a final "." or ".0"."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".0").rstrip(".")


@lru_cache(2**16)
def tidy(name: str) -> str:
    """The name of a class or group, with joined accents and single spaces."""
    return " ".join(composed(name).replace("\0", "").split())


def warn_of_twins(names: Iterable[str], kind: str, source: Path) -> None:
    """Names keep their letter case, since "a" and "A" can be two classes. Often it is a slip."""
    first: dict[str, str] = {}
    twins = [name for name in sorted(names) if first.setdefault(loosely(name), name) != name]
    if twins:
        more = f", as do {len(twins) - 1:,} more pair(s)" if twins[1:] else ""
        warnings.warn(
            f"{source}: {first[loosely(twins[0])]!r} and {twins[0]!r} count as two {kind}{more}; "
            "spell them alike if they are one",
            stacklevel=2,
        )


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("TrainVal", "trainval"))
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def is_plain(folder: str) -> bool:
    """Whether a folder is named like ``images`` or ``Annotations``."""
    words = _words(folder)
    return bool(words) and all(map(_PLAIN_WORD.fullmatch, words))


def split_mentioned(name: str) -> str | None:
    """The split in a name such as ``birds_train2017.json``."""
    found = [match[1] for word in _words(name) if (match := _SPLIT_WORD.fullmatch(word))]
    if found == ["train", "val"]:
        return "trainval"
    return found[0] if len(found) == 1 else None


@lru_cache(2**12)
def split_named(name: str) -> str | None:
    """The split of ``Train`` or ``val_images``. A name such as ``train_station`` has none."""
    if name.casefold() in _SYNONYMS:
        return name
    others = [word for word in _words(name) if not _SPLIT_WORD.fullmatch(word)]
    return split_mentioned(name) if all(map(_PLAIN_WORD.fullmatch, others)) else None


def split_kind(name: str) -> str:
    """One word for all the names of a split, such as ``val`` for ``Validation``."""
    return _SYNONYMS.get(name.casefold(), [name.casefold()])[0]


def choose_split(
    wanted: str | Sequence[str] | None, available: Collection[str], source: Path
) -> str | None:
    """The split to read. One name must exist; several are preferences, by default for training."""
    by_folded = {name.casefold(): name for name in available}
    names = [wanted] if isinstance(wanted, str) else wanted or ["train"]
    for name in map(str.casefold, names):
        for synonym in (name, *_SYNONYMS.get(name, ())):
            # "trainval" is no mere spelling of "train": it holds the validation images too.
            if synonym in by_folded and not (wanted and "trainval" in {name} ^ {synonym}):
                return by_folded[synonym]
    # A lone split is all the data there is, but "train" never passes for a held-out one.
    is_whole = wanted is None or not (isinstance(wanted, str) or by_folded.keys() & _SYNONYMS)
    if len(available) < 2 and is_whole:
        return next(iter(available), None)
    if not available:
        raise ValueError(f"{source} has no splits, so it has no split {wanted!r}")
    raise ValueError(
        f"{source} has no split {names[0]!r} or the like; "
        f"choose one of {', '.join(sorted(available))} with {option('split')}"
    )


def option(name: str) -> str:
    """How a message refers to an option of the command and its argument in Python."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"
