"""What the app remembers about a factory, in a small file in the state folder."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from rerail.store.events import Breakpoint

_FILE_NAME = "app.json"


class Preferences(BaseModel):
    """Losing these costs little, so a file that cannot be read or written is passed over."""

    model_config = ConfigDict(defer_build=True)

    shows_timeline: bool = False
    breakpoints: tuple[Breakpoint, ...] = ()
    breaks_on_failure: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            text = (folder / _FILE_NAME).read_bytes()
            return cls.model_validate_json(text)
        except (OSError, ValueError):
            return cls.model_construct()

    def write(self, folder: Path) -> None:
        with suppress(OSError):
            (folder / _FILE_NAME).write_text(self.model_dump_json(indent=2), encoding="utf-8")

    def breakpoint(self, pipeline: str, activity: str) -> Breakpoint | None:
        return next(
            (each for each in self.breakpoints if (each.pipeline, each.activity) == (pipeline, activity)),
            None,
        )

    def remove_breakpoint(self, pipeline: str, activity: str) -> None:
        old = self.breakpoint(pipeline, activity)
        self.breakpoints = tuple(each for each in self.breakpoints if each is not old)

    def add_breakpoint(self, new: Breakpoint) -> None:
        self.remove_breakpoint(new.pipeline, new.activity)
        self.breakpoints += (new,)
