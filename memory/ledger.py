"""The durable record of what was spent, and the cap on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlite_utils import Database, Migrations

from ..tools.errors import BudgetReached
from ..tools.llm.billing import Bill, Tariff
from ..tools.llm.cost import Cost, Entry, Spending
from ..tools.settings import Settings
from .database import open_database, writing

migrations = Migrations("ledger")


@migrations()
def create_tables(database: Database) -> None:
    database.execute(
        """CREATE TABLE usage (
            scope TEXT, iteration INTEGER, model TEXT,
            requests INTEGER, input_tokens INTEGER, output_tokens INTEGER, cached_tokens INTEGER,
            usd REAL, unpriced_tokens INTEGER, lost_usd REAL, lost_tokens INTEGER,
            PRIMARY KEY (scope, iteration, model)
        ) WITHOUT ROWID"""
    )
    database.execute(
        """CREATE TABLE holds (
            key TEXT PRIMARY KEY, scope TEXT, iteration INTEGER, usd REAL, tokens INTEGER
        ) WITHOUT ROWID"""
    )


_ADD_USAGE = """
    INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (scope, iteration, model) DO UPDATE SET
        requests = requests + excluded.requests,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens,
        cached_tokens = cached_tokens + excluded.cached_tokens,
        usd = usd + excluded.usd,
        unpriced_tokens = unpriced_tokens + excluded.unpriced_tokens,
        lost_usd = lost_usd + excluded.lost_usd,
        lost_tokens = lost_tokens + excluded.lost_tokens
"""
_UNCONFIRMED = """
    SELECT usd, tokens FROM holds WHERE scope = :scope
    UNION ALL SELECT lost_usd, lost_tokens FROM usage WHERE scope = :scope
"""
_COMMITTED = f"{_UNCONFIRMED} UNION ALL SELECT usd, unpriced_tokens FROM usage WHERE scope = :scope"


class Ledger:
    """Each scope has a cap of its own. A hold is written before its request is sent, so a kill cannot hide one."""

    def __init__(self, path: Path | None, settings: Settings, scope: str = "search") -> None:
        self.iteration = 0
        self._settings = settings
        self._scope = scope
        self._kept = (0.0, 0.0)
        self._database = open_database(path, migrations)
        # A progress display reads the cost from a thread of its own.
        self._lock = threading.RLock()

    def cost(self) -> Cost:
        """What this scope has spent."""
        with self._lock:
            rows = self._database.query(
                "SELECT * FROM usage WHERE scope = ? AND requests > 0 ORDER BY iteration, model", [self._scope]
            )
            entries = tuple(map(Entry.model_validate, rows))
            usd, tokens = self._total(_UNCONFIRMED)
        totals = {name: sum(getattr(entry, name) for entry in entries) for name in Spending.model_fields}
        return Cost(**totals, entries=entries, unconfirmed_usd=usd, unconfirmed_tokens=tokens)

    def remaining(self) -> tuple[float, int]:
        """The dollars and unpriced tokens that can still be spent, less what is unconfirmed or kept back."""
        usd, tokens = self._total(_COMMITTED)
        return (
            max(0.0, self._settings.budget_usd - usd - self._kept[0]),
            max(0, int(self._settings.budget_tokens - tokens - self._kept[1])),
        )

    @contextmanager
    def keeping_back(self, usd: float, tokens: float) -> Iterator[None]:
        """Lower the caps for a while, so that something is left for later."""
        before = self._kept
        self._kept = (before[0] + usd, before[1] + tokens)
        try:
            yield
        finally:
            self._kept = before

    def affords(self, tariff: Tariff, worst: Bill) -> bool:
        (usd, tokens), (usd_left, tokens_left) = tariff.worst_charge(worst), self.remaining()
        return usd <= usd_left and tokens <= tokens_left

    def hold(self, key: str, tariff: Tariff, worst: Bill) -> None:
        """Count the worst case against the cap until it is settled, or raise `BudgetReached`."""
        with self._lock, writing(self._database):
            if not self.affords(tariff, worst):
                raise BudgetReached(self._refusal(tariff, worst))
            row = [key, self._scope, self.iteration, *tariff.worst_charge(worst)]
            self._database.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?)", row)

    def settle(self, key: str, tariff: Tariff, bill: Bill | None) -> None:
        """Replace a hold by its bill, once. None means that the bill will never be known, so the worst case stays."""
        with self._lock, self._database.atomic() as database:
            release = "DELETE FROM holds WHERE key = ? RETURNING scope, iteration, usd, tokens"
            if not (held := database.execute(release, [key]).fetchall()):
                return
            scope, iteration, *worst = held[0]
            known = bill or Bill()
            usage = [known.requests, known.input_tokens, known.output_tokens, known.cached_tokens]
            lost = worst if bill is None else [0, 0]
            database.execute(_ADD_USAGE, [scope, iteration, tariff.model, *usage, *tariff.charge(known), *lost])

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _total(self, amounts: str) -> tuple[float, int]:
        with self._lock:
            query = f"SELECT total(usd), total(tokens) FROM ({amounts})"
            usd, tokens = self._database.execute(query, {"scope": self._scope}).fetchone()
        return usd, int(tokens)

    def _refusal(self, tariff: Tariff, worst: Bill) -> str:
        (usd, tokens), (usd_left, tokens_left) = tariff.worst_charge(worst), self.remaining()
        if tariff.price is None:
            return (
                f"The next request to {tariff.model} could take {tokens:,} tokens, and {tokens_left:,} of the cap of "
                f"{self._settings.budget_tokens:,} are available. Raise budget_tokens, give the model's price in "
                "prices, or name it in free."
            )
        return (
            f"The next request to {tariff.model} could cost ${usd:.4f}, and ${usd_left:.4f} of the cap of "
            f"${self._settings.budget_usd:g} is available. Raise budget_usd to go on."
        )
