"""The manual's code runs, its links lead somewhere, and its API pages leave nothing out."""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
import typer

import pinfast
from pinfast.cli._app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# What these modules offer to users; the rest of them serves the package.
OFFERED = {
    "cluster": ["using"],
    "folds": ["assign_folds"],
    "labels": ["Labels", "read_labels"],
    "vectors": ["Vectors"],
}


def blocks(page, languages="python|bash"):
    """The language and code of each fenced block. Those marked ``py`` or ``sh`` cannot run here."""
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_shell(code):
    command = f'pinfast() {{ {shlex.quote(sys.executable)} -m pinfast "$@"; }}'
    subprocess.run(["bash", "-euc", f"{command}\n{code}"], check=True)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for language, code in blocks(page):
        if "from cyvlfeat" in code:
            pytest.importorskip("cyvlfeat")
        if language == "bash":
            run_shell(code)
        else:
            exec(compile(code, page.name, "exec"), names)
    assert len(names) > 1 or not blocks(page, "python")


def test_commands_that_cannot_run_here_have_real_options():
    commands = typer.main.get_command(app).commands
    code = "".join(code for page in PAGES for _, code in blocks(page, "sh"))
    lines = re.findall(r"^pinfast (\w+) ([^#\n]*)", code, re.MULTILINE)
    assert lines
    for name, arguments in lines:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in arguments.split() if word.startswith("-")} <= options


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_navigation_lists_every_page():
    listed = re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text())
    assert sorted(ROOT / "docs" / name for name in listed) == PAGES[1:]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Built from a copy, since Zensical writes beside its configuration."""
    if not importlib.util.find_spec("zensical"):
        pytest.skip("the docs dependency group is not installed")
    project = tmp_path_factory.mktemp("manual")
    shutil.copy(ROOT / "zensical.toml", project)
    for folder in ("docs", "python", "tools"):
        shutil.copytree(ROOT / folder, project / folder, ignore=shutil.ignore_patterns("*.so"))
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=project, check=True)
    return project / "site"


def public_names():
    """The top level's names, and those of each module that it offers."""
    for name in pinfast.__all__:
        home = getattr(pinfast, name).__module__.split(".")[1]
        yield f"pinfast.{home}.{name}"
    for name in pinfast._MODULES:
        module = getattr(pinfast, name)
        defined = [
            key
            for key, value in vars(module).items()
            if callable(value)
            and getattr(value, "__module__", "") == module.__name__
            and not key.startswith("_")
        ]
        offered = OFFERED.get(name, getattr(module, "__all__", defined))
        yield from (f"{module.__name__}.{key}" for key in offered)


def test_the_api_pages_cover_every_public_name(site):
    *_, inventory = (site / "objects.inv").read_bytes().split(b"\n", 4)  # Sphinx's format
    documented = {line.split()[0] for line in zlib.decompress(inventory).decode().splitlines()}
    assert set(public_names()) - documented == set()


def test_the_pages_load_nothing_from_other_hosts(site):
    loads = re.compile(r"<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)=\"(?:https?:)?//[^>]*")
    assert [tag for page in site.rglob("*.html") for tag in loads.findall(page.read_text())] == []
