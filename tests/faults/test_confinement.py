import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import CHECKOUT, CORPUS, RERAIL, for_each, needs_corpus, outside, pipeline, write_factory

GUARDED = Path(__file__).with_name("guarded.py")


def under_guard(tmp_path, folders):
    (tmp_path / "state").mkdir()
    (tmp_path / "rerail.toml").write_text("limits.until_passes = 20", encoding="utf-8")
    command = [sys.executable, "-B", GUARDED, tmp_path / "state", tmp_path / "rerail.toml", *folders]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_the_guard_blocks_a_write_and_a_socket(tmp_path):
    script = f"""
import pathlib, runpy, socket, sys, contextlib
attempts = []
runpy.run_path({str(GUARDED)!r})["guard"](pathlib.Path(sys.argv[1], "state"), attempts)
for act in pathlib.Path(sys.argv[1], "outside").touch, lambda: socket.socket().bind(("127.0.0.1", 0)):
    with contextlib.suppress(PermissionError):
        act()
print(len(attempts))
"""
    done = subprocess.run([sys.executable, "-B", "-c", script, tmp_path], stdout=subprocess.PIPE, check=True)
    assert (int(done.stdout), list(tmp_path.iterdir())) == (2, [])


@needs_corpus
def test_public_pipelines_reach_nothing_outside_the_state_folder(tmp_path):
    report = under_guard(tmp_path, sorted(folder for folder in CORPUS.iterdir() if folder.is_dir()))
    assert (report["attempts"], report["faults"]) == ([], [])
    assert sum(report["outcomes"].values()) > 500


def test_the_example_reaches_nothing_outside_the_state_folder(tmp_path):
    report = under_guard(tmp_path, [CHECKOUT / "pipelines"])
    assert (report["attempts"], report["faults"], report["outcomes"]["Cancelled"]) == ([], [], 2)


def _blown_up(times):
    text = "'aaaaaaaaaaaaaaaa'"
    for _ in range(times):
        text = f"replace({text}, 'a', 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa')"
    return f"@{text}"


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
TOO_MUCH = {
    "range": outside("A", a="@range(0, 2000000000)"),
    "replace": outside("A", a=_blown_up(8)),
    "entities": outside("A", a=f"@xml('<!DOCTYPE a [<!ENTITY e0 \"x\">{ENTITIES}]><a>&e10;</a>')"),
    "nested calls": outside("A", a="@" + "not(" * 2000 + "true" + ")" * 2000),
    "nested JSON": outside("A", a="@json('" + "[" * 4000 + "')"),
    "items": for_each("A", "@union(range(0, 100000), range(100000, 10))", outside("B")),
}


@pytest.mark.skipif(os.name != "posix", reason="caps memory with setrlimit")
@pytest.mark.parametrize("step", TOO_MUCH.values(), ids=TOO_MUCH)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, step):
    import resource

    done = subprocess.run(
        [*RERAIL, "run", "P"],
        cwd=write_factory(tmp_path, pipeline("P", step)),
        capture_output=True,
        encoding="utf-8",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20, 400 * 2**20)),
        check=False,
    )
    printed = done.stdout + done.stderr
    assert done.returncode in {1, 2}
    assert "pipeline/P.json" in printed
    assert not any(word in printed for word in ("Traceback", "MemoryError", "InternalError"))
