"""The files of a training run. Whatever is there is not made again, so a killed run resumes."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from holdgaze.core.adapters import CARD, FORMAT, QUERY_ENCODER, WEIGHTS, Card
from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.writing import write_whole
from holdgaze.evaluate.run_folder import append_row, read_rows, require_same_setup, sole_writer
from holdgaze.train.plan import rank

LOG = "log.json"
_Item = TypeVar("_Item")
_ADAPTER = ("adapter_config.json", WEIGHTS)


class TrainingFolder:
    def __init__(self, out: Path, progress: Progress) -> None:
        self.out, self._progress = out.expanduser().absolute(), progress
        # All that holds the user's text stands apart from what they may share.
        self.path = self.out / "work"

    @contextmanager
    def opened(self, setup: Mapping[str, Any]) -> Iterator[None]:
        """`setup` is all that decides what is made. A second process of this rank is refused."""
        if self.out.is_dir() and any(self.out.iterdir()) and not self.path.exists():
            raise InputError(f"{self.out} is not empty. Choose another --out.")
        with sole_writer(self.path / f"rank-{rank()}.lock", self.out):
            with self.turn():
                file, setup = self.path / "setup.json", {"format": FORMAT, **setup}
                recorded = json.loads(file.read_text("utf-8")) if file.exists() else {}
                # A stage that is left out is a difference, unlike a setting that is gone.
                stages = dict.fromkeys(name for name in recorded if name.startswith("stage "))
                require_same_setup(recorded, stages | setup, self.out)
                write_whole(file, json.dumps(setup, indent=2))  # with any stage that is new
            yield

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Of several processes, the first does the work and the others then find it done."""
        with FileLock(self.path / "write.lock", is_singleton=True):
            yield

    def stage(self, name: str) -> Path:
        (folder := self.path / name).mkdir(exist_ok=True)
        return folder

    def is_done(self, stage: str) -> bool:
        return (self.path / stage / CARD).exists()

    def rows(
        self,
        file: Path,
        doing: str,
        items: Mapping[str, _Item],
        make: Callable[[_Item], Mapping[str, Any]],
    ) -> list[dict[str, Any]]:
        """A row for each item, by its id. Each is kept as soon as it is made."""
        with self.turn():
            rows = {row["id"]: row for row in read_rows(file)}
            for done, (id, item) in enumerate(items.items()):
                if id not in rows:
                    self._progress(doing, done, len(items))
                    rows[id] = {"id": id, **make(item)}
                    append_row(file, rows[id])
        return [rows[id] for id in items]

    def keep(self, stage: str | None) -> None:
        """Make that stage's adapter the run's own. With None, the run has none."""
        (self.out / CARD).unlink(missing_ok=True)
        if stage is None:
            return
        for name in _ADAPTER:
            # Not with its mode: safetensors writes for the owner alone.
            shutil.copyfile(self.path / stage / name, self.out / name)
        if (encoder := self.path / stage / QUERY_ENCODER).exists():
            shutil.copytree(
                encoder, self.out / QUERY_ENCODER, copy_function=shutil.copyfile, dirs_exist_ok=True
            )
        Card.read(self.path / stage).write(self.out)
