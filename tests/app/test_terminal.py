"""The app as a process, in a real terminal."""

import os
import subprocess

import pytest
from support import RERAIL, pipeline, rerail, wait

pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminals of this kind")


def read_until(screen, text):
    painted = b""
    while text.encode() not in painted:
        painted += os.read(screen, 1 << 16)


def test_quitting_leaves_a_run_going_and_says_so(make):
    factory = make(pipeline("Main", wait("Long", 600)))
    screen, program_end = pty.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], program_end)
    size = {"COLUMNS": "80", "LINES": "24"}
    with subprocess.Popen([*RERAIL, factory.path], **ends, env=os.environ | size) as app:
        os.close(program_end)
        try:
            read_until(screen, "Long")
            os.write(screen, b"r\r")
            read_until(screen, "LIVE")
            os.write(screen, b"q")
            read_until(screen, "goes on in the background")
            assert app.wait() == 0
        finally:
            app.kill()
            os.close(screen)
    assert factory.cancel("last").is_going


def test_without_a_terminal_it_points_to_the_line_commands(make):
    done = rerail(make(pipeline("Main")).path)
    assert (done.returncode, "needs a terminal" in done.stderr) == (2, True)
