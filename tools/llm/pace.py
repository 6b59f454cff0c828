"""How fast to send: fewer requests at once after a rate limit or a timeout, and more again while replies come."""

import random
import time

# Jitter only spreads retries in time, so it needs no seed and must not draw on the user's generator.
_jitter = random.Random()


def backoff(failures: int, longest: float = 2.0) -> float:
    """Seconds to wait after this many failures in a row."""
    return min(longest, 0.05 * 2.0 ** min(failures - 1, 20)) * _jitter.uniform(0.5, 1)


class Pace:
    """Additive increase and multiplicative decrease, as in TCP."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.paused_until = 0.0
        self._window = float(most)
        self._cut_at = 0.0
        self._cuts = 0

    @property
    def window(self) -> int:
        """How many requests may be in flight."""
        return int(self._window)

    def speed_up(self) -> None:
        self._cuts = 0
        self._window = min(self.most, self._window + max(1 / self._window, 0.05))

    def narrow(self, sent_at: float) -> None:
        # The requests of one burst meet the same limit, which is one reason to slow down and not many.
        if sent_at >= self._cut_at:
            self._window = max(1.0, self._window * 0.7)
            self._cut_at = time.monotonic()
            self._cuts += 1

    def slow_down(self, sent_at: float, retry_after: float | None) -> None:
        self.narrow(sent_at)
        pause = retry_after or backoff(self._cuts + 1, longest=20)
        self.paused_until = max(self.paused_until, time.monotonic() + pause)
