"""What reading a file skipped or mended, so that none of it passes in silence."""

from collections import Counter, defaultdict

from .names import counted

_EXAMPLES = 5


class Losses:
    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self._lines: dict[tuple[str, str], list[int]] = defaultdict(list)

    def add(self, noun: str, fate: str, count: int = 1, *, line: int | None = None) -> None:
        if count:
            self.counts[noun, fate] += count
        if line is not None and len(self._lines[noun, fate]) < _EXAMPLES:
            self._lines[noun, fate].append(line)

    def skip_line(self, line: int) -> None:
        self.add("damaged line", "skipped", line=line)

    @property
    def damaged(self) -> int:
        return self.counts["damaged line", "skipped"]

    def notes(self) -> list[str]:
        notes = []
        for (noun, fate), count in self.counts.items():
            lines = self._lines[noun, fate]
            where = f" (line {', '.join(map(str, lines))}{' and more' if count > len(lines) else ''})" if lines else ""
            notes.append(f"{counted(count, noun)} {fate}{where}.")
        return notes
