"""The long run of the fault tests. Any broken promise stops it with an AssertionError."""

from collections import Counter

from harness import print_table, scratch

# isort: split
from ordeals import crowd, kill_and_rerun

KILLS = 500


def main() -> None:
    statuses: Counter[str] = Counter()
    oldest_lost = 0.0
    for seed in range(KILLS):
        with scratch() as folder:
            status, age = kill_and_rerun(folder, seed)
        statuses[status] += 1
        oldest_lost = max(oldest_lost, age)
    with scratch() as folder:
        done = crowd(folder, processes=8, rounds=100)
    rows = [
        (
            f"{KILLS} kills",
            f"{dict(statuses)}; the oldest copy whose end was not stored: {oldest_lost * 1000:.0f} ms",
        ),
        ("8 processes at once", dict(done)),
    ]
    print_table(["Ordeal", "Came through"], rows)


if __name__ == "__main__":
    main()
