"""What the benchmarks share. Importing it makes the tests' builders, `support`, importable."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import support

RERAIL = support.RERAIL


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rerail-benchmark-") as folder:
        yield Path(folder)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], times: int = 3) -> float:
    return sorted(timed(work) for _ in range(times))[times // 2]


def command(folder: Path, *arguments: object, status: int = 0) -> None:
    """Calls `rerail` with its output thrown away."""
    quiet = subprocess.DEVNULL
    done = subprocess.run(
        [*RERAIL, *map(str, arguments)], cwd=folder, stdout=quiet, stderr=quiet, check=False
    )
    if done.returncode != status:
        raise SystemExit(f"rerail {arguments} ended with status {done.returncode}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
