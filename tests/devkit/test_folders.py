"""Which folders become private, and which are the user's own."""

import os
import stat

import pytest

from stream_app.catalog.store import CatalogFolder, State
from stream_app.engine.folders import protect_data
from stream_app.engine.store import StateFolder

OURS = ("kafka/users.lock", "kafka/data/log", "state/a/worker-1.lock", "catalog/id/a/works-1.sqlite")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def fill(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()


def readable_by_others(folder):
    """The files that another user can reach from this folder, by their paths in it."""

    def is_open(path):
        return all(
            (folder / each).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for each in (path, *path.parents)
        )

    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(file) for file in files if is_open(file)}


def test_what_was_left_open_is_closed_and_the_data_folder_itself_is_left_alone(tmp_path):
    fill(tmp_path, *OURS, "notes.txt")
    tmp_path.chmod(0o1777)
    protect_data(tmp_path)
    assert readable_by_others(tmp_path) == {"notes.txt"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir() if path.is_dir()} == {0o700}
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


def test_the_users_own_folders_of_the_same_names_stay_open_but_not_what_we_put_there(tmp_path):
    theirs = {"kafka/README", "state/ohio/map.svg", "catalog/2026/spring/shoes.csv"}
    fill(tmp_path, *OURS, *theirs)
    tmp_path.chmod(0o755)
    protect_data(tmp_path)
    CatalogFolder(tmp_path / "catalog" / "other" / "b").is_writable()
    CatalogFolder(tmp_path / "catalog" / "other" / "b").start_anew(State({}, 0))
    with StateFolder(tmp_path / "state" / "b").claimed():
        assert readable_by_others(tmp_path) == theirs


def test_another_users_folder_is_not_changed(tmp_path, monkeypatch):
    fill(tmp_path, *OURS)
    tmp_path.chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    protect_data(tmp_path)
    assert readable_by_others(tmp_path) == set(OURS)
