"""What an audit found, as indices, tables and a data frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.frames import data_frame
from pinfast._utils.tables import Row, Share, Table, Value, readable
from pinfast.labels import Labels

_SUSPECTS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Audit:
    """What `audit` found. Every index is a position among the images that were given.

    Attributes
    ----------
    suspects : ndarray of int
        The images for which another label is likelier than their own, likeliest wrong label first.
        Hard images with right labels are among them.
    likely_wrong : ndarray of int
        The first of the suspects, for which the evidence is good.
    likelier : ndarray of shape (suspects,) or (suspects, C)
        Each suspect's likelier label or, with several labels per image, a row of an indicator.
    probabilities : ndarray of shape (suspects,)
        That of the likelier label or, with several labels per image, of the likeliest change.
    doubt : ndarray of shape (n,)
        The chance that each image's label is wrong, which orders the suspects. It is NaN for an
        image that was skipped.
    copies, conflicts, across_splits : list of ndarray
        Each set of images that are copies of each other; each set that is one picture under
        different labels; and each set of copies that lies in more than one split.
    outliers : ndarray of int
        The images that are unlike all the others, strangest first.
    names : list of str
        Each image's path, or "image 7" for one in memory.
    labels : labels.Labels
        The labels as they were given.
    splits : ndarray of shape (n,), or None
    """

    suspects: Array
    likely_wrong: Array
    likelier: Array
    probabilities: Array
    doubt: Array
    copies: list[Array]
    conflicts: list[Array]
    across_splits: list[Array]
    outliers: Array
    names: list[str]
    labels: Labels
    splits: Array | None

    def summary(self) -> Row:
        """Count the findings.

        Returns
        -------
        dict
            How many images were judged, and how many findings there are of each kind.
        """
        return {
            "images": int(np.isfinite(self.doubt).sum()),
            "suspect_labels": len(self.suspects),
            "likely_wrong": len(self.likely_wrong),
            "sets_of_copies": len(self.copies),
            "sets_in_conflict": len(self.conflicts),
            "sets_across_splits": None if self.splits is None else len(self.across_splits),
            "outlying_images": len(self.outliers),
        }

    def suspect_table(self, limit: int | None = None) -> Table:
        """List the suspects, each with its label, the likelier one and the doubt.

        Parameters
        ----------
        limit : int, optional
            Only this many from the top.

        Returns
        -------
        Table
            With a ``title``, and ``rows`` that are dictionaries.
        """
        rows = [
            self._named(index) | self._verdict(rank) | self._split(index)
            for rank, index in enumerate(self.suspects[:limit])
        ]
        return Table("suspects", "Suspect labels", rows)

    def tables(self) -> list[Table]:
        """List the findings of each kind.

        Returns
        -------
        list of Table
            The suspects, conflicts, copies across splits, copies and outliers.
        """
        outliers = [self._named(index) | self._split(index) for index in self.outliers]
        return [
            self.suspect_table(),
            self._sets("conflicts", "One picture under different labels", self.conflicts),
            self._sets("across_splits", "Copies across splits", self.across_splits),
            self._sets("copies", "Copies", self.copies),
            Table("outliers", "Outliers", outliers),
        ]

    def findings(self) -> list[Row]:
        """List every image with any finding once, the suspects first.

        Returns
        -------
        list of dict
            They have the keys that are the columns of `to_frame`.
        """
        found = np.concatenate([self.suspects, *self.copies, self.outliers])
        return self._rows(dict.fromkeys(found.tolist()))

    def to_frame(self, library: str | None = None) -> Any:
        """Put the audit in a data frame, with one row per image in the order given.

        Parameters
        ----------
        library : {"pandas", "polars"}, optional
            By default, the first of them that is installed.

        Returns
        -------
        DataFrame
            It has ``path``, ``label``, ``likelier``, ``probability``, ``doubt`` and any ``split``;
            the number of the ``copy_set``; and the booleans ``suspect``, ``likely_wrong``,
            ``conflict``, ``across_splits`` and ``outlier``.
        """
        rows = self._rows(range(len(self.names)))
        return data_frame({key: [row[key] for row in rows] for key in rows[0]}, library)

    def __repr__(self) -> str:
        counts = {key: value for key, value in self.summary().items() if value is not None}
        lines = [", ".join(f"{key.replace('_', ' ')}: {n:,}" for key, n in counts.items())]
        for row in self.suspect_table(_SUSPECTS_SHOWN).rows:
            shown = {key: readable(value) for key, value in row.items()}
            lines.append("{path}: {label} -> {likelier} (doubt {doubt})".format_map(shown))
        return "\n  ".join(["<Audit", *lines]) + ">"

    def _rows(self, indices: Iterable[int]) -> list[Row]:
        ranks = {index: rank for rank, index in enumerate(self.suspects.tolist())}
        sets = {index: n for n, own in enumerate(self.copies, 1) for index in own.tolist()}
        kinds = {
            "suspect": set(ranks),
            "likely_wrong": set(self.likely_wrong),
            "conflict": set().union(*self.conflicts),
            "across_splits": set().union(*self.across_splits),
            "outlier": set(self.outliers),
        }
        return [
            self._named(index)
            | {"likelier": None, "probability": None, "doubt": float(self.doubt[index])}
            | (self._verdict(ranks[index]) if index in ranks else {})
            | self._split(index)
            | {"copy_set": sets.get(index)}
            | {kind: index in members for kind, members in kinds.items()}
            for index in indices
        ]

    def _sets(self, name: str, title: str, sets: list[Array]) -> Table:
        rows = [
            {"set": number} | self._named(index) | self._split(index)
            for number, members in enumerate(sets, 1)
            for index in members
        ]
        return Table(name, title, rows)

    def _named(self, index: int) -> dict[str, Value]:
        names = self._classes_in(self.labels.indicator[index])
        return {"path": self.names[index], "label": names if self.labels.multilabel else names[0]}

    def _verdict(self, rank: int) -> dict[str, Value]:
        [likelier] = self.likelier[[rank]].tolist()
        return {
            "likelier": self._classes_in(likelier) if self.labels.multilabel else likelier,
            "probability": Share(self.probabilities[rank]),
            "doubt": Share(self.doubt[self.suspects[rank]]),
        }

    def _split(self, index: int) -> dict[str, Value]:
        return {} if self.splits is None else {"split": str(self.splits[index])}

    def _classes_in(self, indicator: Array) -> list[Any]:
        return self.labels.classes[np.equal(indicator, 1)].tolist()
