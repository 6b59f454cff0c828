"""Features and predictions for a file of any length, written to another file."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..memory.draft import Draft, Scores, drafting
from ..memory.folder import TABLES, RunFolder
from ..tools.arrays import MISSING
from ..tools.drift import Drift, Tally
from ..tools.errors import BudgetReached, FeatloomError, InputError, Waiting
from ..tools.learning.workers import Workers
from ..tools.llm.cost import Cost
from ..tools.masking import Masker
from ..tools.outputs import free_path
from ..tools.seeds import digest
from ..tools.settings import Settings
from ..tools.tables.names import counted, listed, tidy_names
from ..tools.tables.options import ReadOptions
from ..tools.tables.reading import read_chunks
from ..tools.tables.writing import TableWriter, check_suffix
from ..tools.tasks.task import Task
from .appliance import Appliance, Source, appliance_of, opened
from .paused import Paused
from .plugins import ExtractorLike, Plugins
from .predictor import as_categories
from .progress import Progress
from .scoring import Chunk, Scorer, content_name
from .supply import Supply, spending

CHUNK_ROWS = 10_000
MOST_CHUNKS_AT_ONCE = 64


@dataclass(frozen=True)
class Applied:
    """What `apply` wrote."""

    path: Path
    rows: int
    columns: list[str]
    """The columns that were added, under the names that they have in the file."""
    cost: Cost
    drift: list[Drift]
    failed: int
    """Labels that the extractor did not give. Their cells are empty."""
    losses: list[str]
    """Lines of the input that were skipped or mended."""
    renamed: dict[str, str]
    """New columns whose names the input had taken."""

    @property
    def warnings(self) -> list[str]:
        lines = list(self.losses)
        if self.renamed:
            taken, given = listed(list(self.renamed)), listed(list(self.renamed.values()))
            lines.append(f"The input has {taken} already, so the new ones are named {given}.")
        if self.failed:
            lines.append(f"{counted(self.failed, 'label')} failed and count as missing.")
        return lines + [f"Drift in {each}" for each in self.drift]

    def __str__(self) -> str:
        wrote = f"Wrote {counted(self.rows, 'row')} with {counted(len(self.columns), 'new column')} to {self.path}."
        return " ".join([wrote, *spending(self.cost)])


def apply(
    source: Source,
    table: str | PathLike[str],
    out: str | PathLike[str],
    *,
    text: str | Sequence[str] | None = None,
    kept: bool = False,
    overwrite: bool = False,
    extractor: "ExtractorLike | None" = None,
    estimator: Any = None,
    masker: Masker | None = None,
    task: type[Task] | None = None,
    cache: str | PathLike[str] | None = None,
    settings: Settings | None = None,
    reading: ReadOptions | None = None,
    progress: bool = True,
) -> Applied:
    """Write the file `table` to `out` with the features and the prediction after its own columns, in flat memory.

    `source` is a result, a run folder or a bundle. It may also be definitions or their JSON file, which need `text`
    and predict nothing. `kept` predicts with the model that `Result.keep` stored. Whatever stops the call, the same
    call again goes on from there, under the same cap.
    """
    if not isinstance(table, str | PathLike):
        raise InputError("apply takes the path of a file. For a DataFrame use transform, predict or featloom.label.")
    table, out, reading = Path(table).expanduser(), Path(out).expanduser(), reading or ReadOptions()
    check_suffix(out)
    free_path(out, overwrite, table, *([Path(source).expanduser()] if isinstance(source, str | PathLike) else []))
    plugins = Plugins(extractor=extractor, estimator=estimator, masker=masker, task=task, cache=cache)
    shown, source = Progress(progress), opened(source, plugins, settings, kept)
    if out.name in TABLES and RunFolder(out.parent).exists:
        raise InputError(f"{out} is part of a run. Write to another file.")
    with drafting(out, overwrite) as draft:
        appliance = appliance_of(source, text, plugins, settings, reading, out.parent / ".featloom", draft.path)
        job = _Job(appliance, table, draft)
        job.check()
        try:
            with shown.ticking() as tick:
                job.buy(shown, tick)
                applied = job.write(out, tick)
        except (BudgetReached, Waiting, KeyboardInterrupt) as error:
            shown.say(*spending(job.cost()))
            stop = Paused(str(error), draft.path) if isinstance(error, Waiting) else error
            more = " with a larger cap" if isinstance(error, BudgetReached) else ""
            stop.add_note(f"Nothing is lost, and {out} is not written yet. To go on, repeat this{more}.")
            raise stop from None
        except FeatloomError:
            shown.say(*spending(job.cost()))
            raise
    shown.say(*(f"Warning: {line}" for line in applied.warnings))
    return applied


@dataclass(eq=False)
class _Job:
    appliance: Appliance
    table: Path
    draft: Draft
    losses: list[str] = field(default_factory=list)

    def check(self) -> None:
        """Refuse a file that cannot be read, or lacks a column, before anything is kept or paid."""
        self.appliance.scorer.check(next(self._frames()))

    @cached_property
    def _content(self) -> str:
        return _hash_file(self.table)

    @cached_property
    def _supply(self) -> Supply | None:
        appliance = self.appliance
        if appliance.run is None:
            return None
        return Supply(
            appliance.run, appliance.features, f"apply {digest(self.draft.name, self._content)}", appliance.pack
        )

    def buy(self, shown: Progress, tick: Callable[[str], None]) -> None:
        """Read the whole file before paying: that gives an estimate, and finds any fault in a late row."""
        if self._supply is None:
            return
        scorer = self.appliance.scorer

        def surveyed() -> Iterator[list[str]]:
            rows = 0
            for frame in self._frames():
                yield scorer.check(frame)
                rows += len(frame)
                tick(f"Looking in the cache: {rows:,} rows")

        lack = self._supply.survey(surveyed())
        if lack.texts:
            shown.say(*self._supply.estimate(lack))
            self._supply.buy(map(scorer.schema.texts, self._frames()), lack, tick)

    def write(self, out: Path, tick: Callable[[str], None]) -> Applied:
        features, scorer, settings = self.appliance.features, self.appliance.scorer, self.appliance.settings
        tally, rows, failed = Tally(features), 0, 0
        with Workers(settings.n_jobs, settings.dask) as workers, TableWriter(self.draft.output) as writer:
            for frame, scores in self._scored(workers):
                added = as_categories(scores[0], features, frame.index)
                added = pd.concat([added, pd.DataFrame(scorer.predictions(scores), index=frame.index)], axis=1)
                names = tidy_names([*frame.columns, *added.columns])[frame.shape[1] :]
                writer.write(pd.concat([frame, added.set_axis(names, axis=1)], axis=1))

                tally.add(scores[0])
                if tally.wants_texts or (scores[0] == MISSING).any():
                    texts = scorer.schema.texts(frame)
                    failed += int((scores[0][np.array(list(map(bool, texts)), dtype=bool)] == MISSING).sum())
                    tally.witness(texts)
                rows += len(frame)
                tick(f"Writing: {rows:,} rows")
        if _hash_file(self.table) != self._content:
            raise InputError(f"{self.table} changed while it was being read. Apply again once it is complete.")
        renamed = {ours: name for ours, name in zip(added.columns, names, strict=True) if name != ours}
        drift = tally.drifted(self.appliance.shares)
        return Applied(out, rows, names, self.cost(), drift, failed, self.losses, renamed)

    def cost(self) -> Cost:
        return Cost() if self._supply is None else self._supply.cost()

    def _frames(self) -> Iterator[pd.DataFrame]:
        scorer, self.losses = self.appliance.scorer, []
        expect = [*scorer.schema.roles.text, *(column.name for column in scorer.schema.inputs)]
        return read_chunks(self.table, scorer.reading, expect=expect, rows=CHUNK_ROWS, on_loss=self.losses.append)

    def _scored(self, workers: Workers) -> Iterator[tuple[pd.DataFrame, Scores]]:
        """Each chunk with its scores, in order. They are kept in the draft, under a name for all that shapes them."""
        scorer, supply = self.appliance.scorer, self._supply
        job = digest(self._content, scorer.identity, [feature.key for feature in self.appliance.features])
        for frames in _waves(self._frames(), min(2 * workers.size, MOST_CHUNKS_AT_ONCE)):
            chunks = [Chunk(frame, supply.known(scorer.schema.texts(frame)) if supply else None) for frame in frames]
            keys = [digest(job, frame.index[:1].tolist(), len(frame), content_name(labels)) for frame, labels in chunks]
            kept = {key: scores for key in keys if (scores := self.draft.scores(key)) is not None}
            new = {key: chunk for key, chunk in zip(keys, chunks, strict=True) if key not in kept}
            for key, scores in zip(new, workers.map(Scorer.score, new.values(), scorer), strict=True):
                self.draft.keep(key, scores)
                kept[key] = scores
            yield from zip(frames, (kept[key] for key in keys), strict=True)


def _waves(frames: Iterable[pd.DataFrame], size: int) -> Iterator[list[pd.DataFrame]]:
    stream = iter(frames)
    while wave := list(islice(stream, size)):
        yield wave


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
