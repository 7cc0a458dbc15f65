"""The manual is followed to the letter, on a copy of the example factory."""

import json
import re
import shlex
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing

import pytest
from support import CHECKOUT, rerail

from rerail.tui.cli.main import COMMANDS

PAGES = sorted((CHECKOUT / "docs").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(page):
    return [
        line
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith(("rerail ", "cd "))
    ]


@pytest.fixture
def example(tmp_path):
    rerail("demo", "--to", tmp_path / "example")
    return tmp_path / "example"


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.stem)
def test_the_commands_of_a_page_work(page, example):
    folder = example
    for line in commands(page):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            folder /= arguments[0]
            continue
        done = rerail(*arguments, cwd=folder)
        stated = re.search(r"# exits with (\d)", line)
        assert done.returncode == (int(stated[1]) if stated else 0), f"{line}\n{done.stdout}{done.stderr}"


def test_the_python_and_sql_examples_work(example):
    (script,), (query,) = (
        blocks(CHECKOUT / "docs/python.md", "python"),
        blocks(CHECKOUT / "docs/store.md", "sql"),
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=example, stdout=subprocess.PIPE, check=True)
    assert b"The service is down." in done.stdout
    with closing(sqlite3.connect(example / ".rerail/runs.db")) as connection:
        assert ("UntilPoll", "Check status", 1) in connection.execute(query).fetchall()


def test_json_and_toml_examples_parse():
    readers = {"json": json.loads, "toml": tomllib.loads}
    assert all(
        read(block)
        for page in PAGES
        for language, read in readers.items()
        for block in blocks(page, language)
    )


def test_links_lead_somewhere_and_the_readme_has_one_to_each_page():
    readme = CHECKOUT / "README.md"
    for page in readme, *PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
            text = (page.parent / file if file else page).read_text(encoding="utf-8")
            headings = [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                for each in re.findall(r"(?m)^#+ (.*)", text)
            ]
            assert not anchor or anchor in headings, f"{page.name}: {file}#{anchor}"
    assert [
        page.name for page in PAGES if f"docs/{page.name}" not in readme.read_text(encoding="utf-8")
    ] == []


def test_every_command_is_in_the_manual():
    text = (CHECKOUT / "docs/commands.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"`rerail {name}" not in text] == ["open"]
