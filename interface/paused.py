"""How a search says that it has stopped to wait."""

from collections.abc import Sequence
from pathlib import Path

from ..tools.definitions import FeatureDefinition
from ..tools.errors import FeatloomError


class Paused(FeatloomError):
    """The search waits for a person, a batch or a file of answers. Nothing is lost: `featloom.resume` goes on."""

    def __init__(
        self, message: str, run_dir: Path, review: str | None = None, definitions: Sequence[FeatureDefinition] = ()
    ) -> None:
        super().__init__(message)
        self.run_dir = run_dir
        self.review = review
        """`proposals` or `final` if the search waits for a person, else None."""
        self.definitions = list(definitions)
        """What the person is asked about."""

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.run_dir, self.review, self.definitions)
