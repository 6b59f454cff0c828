"""What a scikit-learn estimator shares with its clones, in whichever process they run: a label cache and one cap."""

import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Self

from filelock import FileLock
from joblib.externals.loky.backend.reduction import register

from ..memory.folder import RunFolder
from ..memory.ledger import Ledger
from ..tools.extraction.protocol import Extractor
from ..tools.llm.cost import Cost
from ..tools.settings import Settings
from .scoring import content_name

SEARCH, TRANSFORM = "search", "transform"
"""The ledger's scopes that count against the shared cap."""


class Family:
    """Only names two folders. Neither is made until something needs it."""

    def __init__(
        self, kept: Path | None = None, scratch: Path | None = None, first: tuple[object, str] | None = None
    ) -> None:
        name = uuid.uuid4().hex
        self._first = first
        self.kept = kept or Path("runs").absolute() / f"{datetime.now():%Y%m%d-%H%M%S}-{name[:4]}"
        self.scratch = scratch or Path(tempfile.gettempdir()) / f"featloom-{name}"
        if scratch is None:
            weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle may outlive the temporary folder, so it gets one of its own."""
        return type(self), (self.kept,)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def shelf(self, extractor: object) -> str:
        """The name of the label cache. Plug-ins without a `cache_key` would be taken for each other in one."""
        if not isinstance(extractor, Extractor) or getattr(extractor, "cache_key", None) is not None:
            return "labels.sqlite"
        if self._first is not None and self._first[0] is extractor:
            return self._first[1]
        return f"labels-{content_name(extractor)[:16]}.sqlite"

    def remember(self, extractor: object) -> None:
        """Keep the cache of the plug-in that the clones share, though its state may change as it works."""
        if self._first is None and isinstance(extractor, Extractor):
            self._first = extractor, self.shelf(extractor)

    def home(self, run_dir: str | PathLike[str] | None, paying: bool) -> "Home":
        """What was paid for is kept, even if the user named no folder."""
        return Home(Path(run_dir).expanduser().absolute() if run_dir else self.kept if paying else self.scratch)


register(Family, lambda family: (Family, (family.kept, family.scratch, family._first)))


class Home:
    """A folder with the label cache, a run folder for each search, and one for the labels that `transform` buys."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.transforms = RunFolder(path / "transforms")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Clones take turns to label, so that no two buy the same label or count on the same dollar."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path / "turn.lock", mode=0o600):
            yield

    def cost(self, but: RunFolder | None = None) -> Cost:
        costs = []
        for path in sorted(self.path.glob(f"*/{self.transforms.ledger.name}")):
            if but is None or path != but.ledger:
                with closing(Ledger(path, Settings(), TRANSFORM if path == self.transforms.ledger else SEARCH)) as each:
                    costs.append(each.cost())
        totals = {name: sum(getattr(cost, name) for cost in costs) for name in Cost.model_fields if name != "entries"}
        return Cost(**totals, entries=tuple(entry for cost in costs for entry in cost.entries))

    def allowance(self, folder: RunFolder, settings: Settings, share: float = 1.0) -> Settings:
        """The settings with a cap for one folder: a share of what the others have left."""
        spent = self.cost(but=folder)
        usd = settings.budget_usd - spent.usd - spent.unconfirmed_usd
        tokens = settings.budget_tokens - spent.unpriced_tokens - spent.unconfirmed_tokens
        return settings.changed(budget_usd=max(0.0, share * usd), budget_tokens=max(0, int(share * tokens)))
