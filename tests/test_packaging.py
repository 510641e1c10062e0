"""Installed copies. Nothing is downloaded: a fresh environment borrows this one's dependencies."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from playwright.sync_api import expect

from tests.support.dashboard import ROOT, Dashboard


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the project, so that it can be deleted before the installed copy runs."""
    copy = tmp_path / "source"
    for folder in ("agent_lib", "pages", ".streamlit"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("app.py", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, "init", cwd=source)
    run(*git, "add", ".", cwd=source)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "Copy", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_serves_from_any_directory(tmp_path, source, package, new_page):
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    # Python does not follow the `.pth` files of a borrowed folder, so the clone stays out of reach.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *offline, package(source), cwd=tmp_path)
    shutil.rmtree(source)

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    where = "import sys; from agent_lib.ui.site import SITE; print(SITE, *sys.path, sep='\\n')"
    site, *search_path = map(Path, run(python, "-c", where, cwd=elsewhere).splitlines())
    assert site == packages.resolve() / "agent_lib" / "site"
    assert ROOT not in search_path
    assert {p.name for p in site.glob("pages/*.py")} == {p.name for p in ROOT.glob("pages/*.py")}

    theme = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())["theme"]
    background = f"rgb{tuple(bytes.fromhex(theme['dark']['backgroundColor'][1:]))}"
    with Dashboard(cwd=elsewhere, command=(home / "bin" / "hookline", "serve")) as dashboard:
        page = new_page(dashboard.url, dark=True)
        expect(page).to_have_title("Chat · Hookline")
        expect(page.get_by_test_id("stApp")).to_have_css("background-color", background)
        expect(page.get_by_test_id("stAppDeployButton")).to_have_count(0)
        assert "Content-Security-Policy" in dashboard.get()[1]
        assert dashboard.get(headers={"Host": "other.test"})[0] == 403
    assert "Traceback" not in dashboard.output
    assert (elsewhere / ".hookline" / "hookline.db").exists()


def test_requirements_pin_every_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    text = (ROOT / "requirements.txt").read_text()
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE))
    assert "://" not in text
    declared = project["dependencies"] + project["optional-dependencies"]["test"]
    for requirement in map(Requirement, declared):
        if (name := canonicalize_name(requirement.name)) != project["name"]:
            assert name in pins and pins[name] in requirement.specifier, f"{name}: run `make lock`"
