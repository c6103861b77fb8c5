"""The manual against the product: its links lead somewhere, and its commands' flags exist."""

import functools
import re
import subprocess

import pytest
from conftest import PROGRAM, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# In code, and followed by a flag or a file, unlike a sentence that starts with the name.
COMMAND = re.compile(r"(?:^    |`|build/)tercel ([a-z]+)( \S*[./-][^`\n]*)", re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


@functools.cache
def flags_of(command):
    listed = subprocess.check_output([PROGRAM, command, "--help"], text=True)
    return set(re.findall(r"--[\w-]+", listed))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
    for command, rest in COMMAND.findall(text):
        assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= flags_of(command), rest
