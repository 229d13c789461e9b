"""One pace for all threads, learnt from the requests that a server turns away."""

from collections import deque
from threading import Event, Lock
from time import monotonic

_MEMORY = 120.0  # seconds of history; longer than the minute that limits are set by
_SPEED_UP = 0.0003  # the nth request after a pause shortens the interval by n squared times this
_SLOW_DOWN = 1.05
_PAUSE_SHARE = 0.15  # of the time for which the server has taken nothing
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 4.0
_LONGEST_INTERVAL = 10.0
PATIENCE = 120.0  # seconds of nothing but failures


class Stopped(Exception):
    """Another request has failed for good."""


class Pace:
    """Unlimited until the first 429. Then all pause, resume at the rate that the server has
    allowed so far, and speed up until the next one.
    """

    def __init__(self) -> None:
        self.stop, self._lock = Event(), Lock()
        self._began = self._next_start = monotonic()
        self._accepted: deque[float] = deque()  # when each request that met no 429 started
        self._interval, self._since_pause = 0.0, 1  # requests; 0 during a pause
        self._failing_since: float | None = None

    def wait_for_turn(self) -> float:
        """Returns the time at which the request may start, which is now."""
        while not self.stop.is_set():
            with self._lock:
                if (now := monotonic()) >= self._next_start:
                    self._start(now)
                    return now
                wait = self._next_start - now
            self.stop.wait(wait)
        raise Stopped

    def _start(self, now: float) -> None:
        while len(self._accepted) > 1 and self._accepted[0] < now - _MEMORY:
            self._accepted.popleft()
        if self._since_pause == 0:
            oldest = self._accepted[0] if self._accepted else self._began
            allowed = min((now - oldest) / max(len(self._accepted), 1), _LONGEST_INTERVAL)
            # That counts the pauses too, so an interval that was nearly right is the better guide.
            nearly_right = allowed / 2 < self._interval * _SLOW_DOWN < allowed
            self._interval = self._interval * _SLOW_DOWN if nearly_right else allowed
        self._interval *= max(1 - _SPEED_UP * self._since_pause**2, 0.5)
        self._since_pause += 1
        self._accepted.append(now)
        self._next_start = now + self._interval

    def slow_down(self, started: float, retry_after: float | None) -> None:
        """The request that started then has met the limit."""
        with self._lock:
            if started in self._accepted:
                self._accepted.remove(started)
            now = monotonic()
            idle = now - (self._accepted[-1] if self._accepted else self._began)
            pause = min(max(_PAUSE_SHARE * idle, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            resume = now + max(pause, min(retry_after or 0, PATIENCE))
            # A pause that has begun is never cut short, but a mere interval is.
            self._next_start = resume if self._since_pause else max(resume, self._next_start)
            self._since_pause = 0

    def succeeded(self) -> None:
        self._failing_since = None

    def failed_for(self) -> float:
        """Notes a failure, and returns for how many seconds there has been nothing else."""
        now, since = monotonic(), self._failing_since
        self._failing_since = since = now if since is None else since
        return now - since
