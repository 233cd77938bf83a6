import shutil

import pytest

from tests.system.environments import CHECKOUT, LATEST_PYTHON, environment, run, uv


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The checkout as it stands, committed to a new repository without what git ignores."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Snapshot"]):
        run("git", *author, *command, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, so whatever that lacks is missing here too."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, repository)
    (file,) = folder.glob("*.whl")
    return file


@pytest.fixture(scope="session")
def python_with_wheel(wheel, tmp_path_factory):
    return environment(tmp_path_factory.mktemp("from-wheel"), wheel)


@pytest.fixture(scope="session")
def latest_python_with_git_url(repository, tmp_path_factory):
    return environment(
        tmp_path_factory.mktemp("from-git"), f"git+{repository.as_uri()}", python=LATEST_PYTHON
    )
