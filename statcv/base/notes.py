"""Notes on a result, which keep their fields until they are printed.

A `Note` is about a whole run or fit. A `Diagnostic` is about one fold, and `gather` turns those of all the
folds into notes. `condense` leaves one note for each kind of trouble, and `merge` does so across models.
"""

from __future__ import annotations

import inspect
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum
from types import FrameType
from typing import TYPE_CHECKING

from statcv.base import progress
from statcv.base.errors import StatcvWarning, counted, listing

if TYPE_CHECKING:  # The command's help imports this module, and must not wait for NumPy.
    from statcv.base.arrays import Positions

_MOST_MODELS = 3
"""The number of models that a note names before it counts the rest."""


class Severity(IntEnum):
    """How much a note matters. Notes are shown in this order."""

    SERIOUS = 0
    """A doubt about the data or the fit that could change the answer. It raises a warning."""
    CAUTION = 1
    """The result is sound, but another reading or choice could change the answer."""
    MINOR = 2
    """A trouble that statcv dealt with, in a way that the note states. It raises a warning."""
    ADVICE = 3
    """Help in reading the result."""


@dataclass(frozen=True)
class Note:
    """Something that the reader of a result should know. Code reads its fields, and never its words."""

    text: str
    severity: Severity = Severity.ADVICE
    _: KW_ONLY
    code: str = ""
    """The kind of trouble. Notes with one code are said as one. Those of old saved runs have none."""
    subjects: tuple[str, ...] = ()
    """The columns, terms or metrics that it is about."""
    models: tuple[str, ...] = ()
    """The models of a comparison, or the candidates of a search, that it is about. Empty means all."""
    own_text: str = ""
    """What it says of the first of those ``models``, without naming any."""

    @property
    def warns(self) -> bool:
        """Whether the note is also raised as a warning."""
        return self.severity in (Severity.SERIOUS, Severity.MINOR)

    @property
    def kind(self) -> str:
        """What the notes on one kind of trouble share. A note without a code is a kind of its own."""
        return self.code or self.text

    def repeats(self, earlier: Iterable[Note]) -> bool:
        """Say whether an ``earlier`` note has already named this kind of trouble, and all its subjects."""
        return any(note.kind == self.kind and set(self.subjects) <= set(note.subjects) for note in earlier)


def doubt(text: str, *, code: str = "", subjects: Iterable[str] = ()) -> Note:
    """Make a note that could change the answer, and so raises a warning."""
    return Note(text, Severity.SERIOUS, code=code, subjects=tuple(subjects))


@dataclass(frozen=True)
class Diagnostic:
    """A trouble that arose in one fold, or in one set of new rows.

    The ``template`` is the text of the note that `gather` makes of all such diagnostics. It may use:

    - ``{folds}``: where they arose, as in "folds 2 and 5", "the fit to all rows" or "the new data";
    - ``{rows}``: the number of ``rows``. Over several folds, ``{rows} in {folds}`` reads as in "a total of 7
      held-out rows across folds 2 and 5";
    - ``{subject}`` and ``{items}``: a short list of the subjects, or of the items;
    - ``{details}``: each subject with its own items, as in "city ('Oslo') and job ('chef' and 'vet')".
    """

    template: str
    subject: str = ""
    """The column or term that it is about."""
    items: tuple[str, ...] = ()
    """The subject's levels or, where there is no subject, the columns that it is about."""
    rows: tuple[int, ...] = ()
    _: KW_ONLY
    code: str = ""
    severity: Severity = Severity.SERIOUS
    unlisted: int = 0
    """The number of further rows, where they are too many to list."""

    def among(self, rows: Sequence[int] | Positions) -> Diagnostic:
        """Return the same diagnostic, where its rows were positions within ``rows``."""
        return replace(self, rows=tuple(int(rows[row]) for row in self.rows))

    def without_ids(self, columns: Collection[str]) -> Diagnostic:
        """Return the same diagnostic without the levels of ``columns``, which identify groups or clusters."""
        if not columns:
            return self
        mention = re.compile("|".join(rf"(?<!\w){re.escape(column)}(?!\w)" for column in columns))
        if self.items and mention.search(self.subject):
            return replace(self, items=("their ids are not listed",))
        items = []
        for item in self.items:
            if mention.search(item):
                item = re.sub(r"\[.*\]", "[...]", item)
            items.append(item)
        return replace(self, items=tuple(items))


def gather(
    found: Iterable[tuple[int, Diagnostic]],
    name_folds: Callable[[Sequence[int]], str],
    row: str = "held-out row",
    id_columns: Collection[str] = (),
) -> list[Note]:
    """Make one note of each kind of diagnostic, naming its folds and columns.

    ``found`` pairs each diagnostic with its fold. ``row`` is the noun by which rows are counted.
    """
    by_template: dict[str, dict[int, list[Diagnostic]]] = defaultdict(lambda: defaultdict(list))
    for fold, diagnostic in sorted(found, key=lambda pair: pair[0]):
        by_template[diagnostic.template][fold].append(diagnostic.without_ids(id_columns))
    return [_note_on(by_fold, name_folds(list(by_fold)), row) for _, by_fold in sorted(by_template.items())]


def _note_on(by_fold: Mapping[int, Sequence[Diagnostic]], folds: str, row: str) -> Note:
    """Fill in the template that some diagnostics share."""
    cases = [case for in_fold in by_fold.values() for case in in_fold]
    first = cases[0]
    subjects = sorted({case.subject for case in cases if case.subject})
    item_counts = Counter(item for case in cases for item in case.items)
    items = [item for item, _ in item_counts.most_common()]
    item_list = listing(items)
    if any(count < len(by_fold) for count in item_counts.values()):
        item_list += " (not all in each fold)"
    listed_rows = {each for case in cases for each in case.rows}
    rows = counted(len(listed_rows) + sum(case.unlisted for case in cases), row)
    template = first.template
    if len(by_fold) > 1:
        total = "A total of" if template.startswith("{rows}") else "a total of"
        rows = f"{total} {rows}"
        template = template.replace("{rows} in {folds}", "{rows} across {folds}")
    text = template.format(
        folds=folds, rows=rows, subject=listing(subjects), items=item_list, details=_details(cases)
    )
    return Note(text, first.severity, code=first.code, subjects=tuple(subjects or items))


def _details(cases: Iterable[Diagnostic]) -> str:
    """List each subject with its own items. Those with the most items come first."""
    items: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        items[case.subject].update(case.items)
    subjects = sorted(items, key=lambda subject: (-len(items[subject]), subject))
    return listing((f"{subject} ({listing(sorted(items[subject]), 3)})" for subject in subjects), 4)


def condense(notes: Iterable[Note]) -> tuple[Note, ...]:
    """Leave one note for each kind of trouble, with what could change the answer first."""
    by_kind = defaultdict(list)
    for note in sorted(notes, key=lambda note: note.severity):
        by_kind[note.kind, note.models].append(note)
    return tuple(_condensed(same_kind) for same_kind in by_kind.values())


def _condensed(notes: Sequence[Note]) -> Note:
    """Make one note of several of one kind: all that is said of the first subject, then the others' names."""
    first = notes[0]
    texts = _distinct(note.text for note in notes if set(note.subjects) <= set(first.subjects))
    others = _other_subjects(first, notes)
    if others:
        texts.append(f"Likewise for {listing(others)}.")
    return replace(first, text=" ".join(texts), subjects=first.subjects + others)


def merge(notes_by_model: Mapping[str, Sequence[Note]], noun: str) -> list[Note]:
    """Make one note of each kind from those of several models, naming the models that it is about.

    The first model that has a kind of trouble gives the words, so the best model should come first.
    """
    by_kind: dict[str, dict[str, Note]] = defaultdict(dict)
    for name, notes in notes_by_model.items():
        # A search's notes are about its candidates, but here they are all about the one model.
        for note in condense(replace(note, models=(), own_text="") for note in notes):
            by_kind[note.kind][name] = note
    return [_merged(cases, len(notes_by_model), noun) for cases in by_kind.values()]


def _merged(cases: Mapping[str, Note], model_count: int, noun: str) -> Note:
    """Make one note of the notes of one kind, which are given by the name of their model."""
    first = next(iter(cases.values()))
    same = [name for name, note in cases.items() if note.text == first.text]
    if len(same) == model_count:
        return first
    text = f"For {_name_models(same, noun)}: {first.text}"
    similar = [name for name in cases if name not in same]
    others = _other_subjects(first, cases.values())
    if similar:
        names = _name_models(similar, noun)
        if len(cases) == model_count and len(similar) > 1:
            names = f"every other {noun}"
        if others:
            names += f", where it also concerns {listing(others, 3)}"
        text += f" Likewise for {names}."
    return Note(
        text,
        min(note.severity for note in cases.values()),
        code=first.code,
        subjects=first.subjects + others,
        models=tuple(cases),
        own_text=first.text,
    )


def about_winner(notes: Iterable[Note], winner: str) -> list[Note]:
    """Return the merged notes that hold for the ``winner``, in words that name no other model."""
    found = []
    for note in notes:
        if not note.models:
            found.append(note)
        elif note.models[0] == winner:
            found.append(replace(note, text=note.own_text))
    return found


def _name_models(names: Sequence[str], noun: str) -> str:
    if len(names) > 1:
        noun += "s"
    return f"{noun} {listing(map(repr, names), _MOST_MODELS)}"


def _other_subjects(first: Note, notes: Iterable[Note]) -> tuple[str, ...]:
    """Return the subjects of the ``notes`` that the ``first`` does not have."""
    subjects = _distinct(subject for note in notes for subject in note.subjects)
    return tuple(subject for subject in subjects if subject not in first.subjects)


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))


def is_ours(frame: FrameType) -> bool:
    """Say whether a stack frame runs statcv's own code."""
    return _package_of(frame) == "statcv"


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def warn(notes: Iterable[Note]) -> None:
    """Raise one warning with a line for each kind of doubt, pointing at the caller's own code."""
    doubts = tuple(note for note in condense(notes) if note.warns)
    if not doubts:
        return
    warning = StatcvWarning("\n".join(note.text for note in doubts))
    warning._notes = doubts
    level = 1
    frame = inspect.currentframe()
    # A cached property, such as a result's final model, is called through functools.
    while frame is not None and _package_of(frame) in ("statcv", "functools"):
        level += 1
        frame = frame.f_back
    with progress.aside():
        warnings.warn(warning, stacklevel=level)
