"""The manual's examples run, and print what the manual shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from xailogic.cli import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(text):
    """The language, the first line's number and the text of each block that runs."""
    for block in re.finditer(r"^```(python|console)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield block[1], text.count("\n", 0, block.start(2)), block[2]


def commands(block):
    """Each command with the lines shown under it, and the status that `echo $?` shows."""
    entries = re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]
    for entry, following in zip(entries, [*entries[1:], ""], strict=True):
        command, *shown = entry.splitlines()
        status = int(following.split()[2]) if following.startswith("echo $?") else 0
        if command.startswith("xailogic"):
            yield shlex.split(command, comments=True)[1:], shown, status


def shows(shown, printed):
    """A line "..." stands for any lines, and "..." in a line for any text. Spacing is free."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in squeezed(shown)
    )
    return not shown or re.fullmatch(pattern, "".join(f"{line}\n" for line in squeezed(printed)))


def squeezed(lines):
    return [" ".join(line.split()) for line in lines if line.strip()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, line, block in blocks(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile("\n" * line + block, str(page), "exec"), names)
            continue
        for arguments, shown, status in commands(block):
            capsys.readouterr()
            ended = run(arguments)
            out, err = capsys.readouterr()
            where = f"{page.name}:{line}: xailogic {shlex.join(arguments)}\n{out}{err}"
            assert ended == status, where
            assert shows(shown, (out + err).splitlines()), where


def test_a_wrong_example_is_caught():
    block = "$ xailogic equiv a \\\n  b\nThey differ ...\n...\nend\n$ echo $?\n1\n$ ls\n"
    ((arguments, shown, status),) = commands(block)
    assert (arguments, status) == (["equiv", "a", "b"], 1)
    assert shows(shown, ["They  differ here", "x", "y", "end"])
    assert not shows(shown, ["They agree", "end"])
    assert not shows(shown, ["They differ here", "end", "more"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
