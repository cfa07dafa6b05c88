"""What a site carries from one round to the next, such as SCAFFOLD's control variate."""

from pathlib import Path

from oncofed.records import Arrays
from oncofed.site.saved import Saved


class _Kept(Saved):
    state: Arrays


class Memory:
    """The state before the latest round is kept too, so that the round can be repeated."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._latest: dict[int, tuple[int, Arrays]] = {}

    def recall(self, loop: int, round: int) -> Arrays | None:
        """The state that was kept for this round of this loop."""
        if self.folder is None:
            kept_for, state = self._latest.get(loop, (None, None))
            return state if kept_for == round else None
        kept = _Kept.read(self.folder / f"{loop:d}-{round:d}.safetensors")
        return kept.state if kept else None

    def keep(self, loop: int, round: int, state: Arrays) -> None:
        if self.folder is None:
            self._latest = {loop: (round, state)}
            return
        _Kept(state=state).write(self.folder / f"{loop:d}-{round:d}.safetensors")
        (self.folder / f"{loop:d}-{round - 2:d}.safetensors").unlink(missing_ok=True)
