"""What an activity costs on Dask workers, and what a second worker gains. It needs the `cluster` extra."""

import time
from contextlib import closing

from harness import median_seconds, print_table, scratch
from real.kit import Cluster, Site, copy, file
from support import for_each

ROWS = 40_000


def seconds(site: Site, name: str, count: int, *, parallel: bool) -> tuple[float, float]:
    """For each copy: the time that passes, and the processor time of the run's own process."""
    step = copy("Load", file(f"in/{name}.csv"), file("out/@{item()}", "Parquet"))
    step["outputs"][0]["typeProperties"]["compressionCodec"] = "gzip"
    factory = site.write(for_each("Each", f"@range(0, {count})", step, isSequential=not parallel))

    def run() -> None:
        if (done := factory.run("Main")).status != "Succeeded":
            raise SystemExit(done.message)

    run()  # Workers import their libraries on first use.
    before = time.process_time()
    return median_seconds(run, 3) / count, (time.process_time() - before) / 3 / count


def measure(site: Site, place: str) -> list[str]:
    in_turn, _ = seconds(site, "small", 40, parallel=False)
    together, own = seconds(site, "small", 100, parallel=True)
    large, _ = seconds(site, "large", 8, parallel=True)
    return [
        place,
        f"{in_turn * 1000:.1f} ms",
        f"{1 / together:.0f}/s",
        f"{own * 1000:.1f} ms",
        f"{large * 8:.2f} s",
    ]


def main() -> None:
    with scratch() as folder, closing(Cluster(folder)) as cluster:
        site = Site(folder)
        lines = (f"{row},name {row * 7919 % 100_003},{row * 104_729 % 999_983}\n" for row in range(ROWS))
        site.bind_folder(
            files={"in/small.csv": "id\n1\n", "in/large.csv": "id,name,amount\n" + "".join(lines)}
        )
        with site.factory:
            rows = [measure(site, "the run's own process")]
            site.settings = f'scheduler = "{cluster.address}"'
            for count, place in (1, "one worker"), (2, "two workers"):
                cluster.have(count)
                rows.append(measure(site, place))
    print_table(
        ["Where", "One-row copy", "20 at once", "Coordinator's CPU for each", f"8 copies of {ROWS:,} rows"],
        rows,
    )


if __name__ == "__main__":
    main()
