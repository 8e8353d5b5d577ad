"""The files store never follows a link, and never takes what it could not read for empty."""
import os

import pytest

from support.target_stores import Folder, pattern_store


@pytest.fixture
def folder(sweep, alive, new_holder):
    folder = new_holder("files")
    folder.add(["avatars/1/a.png"])
    alive([1], "integer")
    sweep.store("store", pattern_store(folder, "avatars/{key}/"))
    return folder


@pytest.fixture
def outside(tmp_path):
    outside = Folder(tmp_path / "outside")
    outside.add(["2/precious"])
    yield outside.path
    assert outside.names() == ["2/precious"]


@pytest.fixture
def unprivileged():
    """A wrapper under which permission bits hold for root too."""
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def test_an_orphans_folders_go_with_its_files(sweep, folder):
    folder.add(["avatars/2/a/b/c.png", "avatars/2/\udcff\n.png"])
    (folder.path / "avatars/3").mkdir()
    sweep.catalog["page_size"] = 1
    sweep.run().expect(0, state="verified", orphan_subjects=2, rows=3)
    assert os.listdir(folder.path / "avatars") == ["1"]


def test_a_link_is_removed_and_what_it_points_at_is_not(sweep, folder, outside):
    folder.add(["avatars/3/a.png"])
    (folder.path / "avatars/2").symlink_to(outside / "2")
    (folder.path / "avatars/3/away").symlink_to(outside)
    (folder.path / "avatars/3/neighbour").symlink_to("../1")
    sweep.run().expect(0, state="verified", rows=4)
    assert os.listdir(folder.path / "avatars") == ["1"]
    assert folder.names() == ["avatars/1/a.png"]


def test_a_wildcard_does_not_pass_through_a_link(sweep, folder, outside):
    (folder.path / "linked").symlink_to(outside)
    sweep.store("store", pattern_store(folder, "*/{key}/"))
    sweep.run().expect(0, rows=0)


@pytest.mark.parametrize("pattern, cause", [("linked/{key}/", "link"),
                                            ("avatar/{key}/", "No such file")])
def test_a_fixed_folder_that_is_missing_or_a_link_fails(sweep, folder, outside, pattern, cause):
    (folder.path / "linked").symlink_to(outside)
    sweep.store("store", pattern_store(folder, pattern))
    assert cause in sweep.run().expect(1, state="failed").stderr


@pytest.mark.parametrize("mode", [0o500, 0o000])
def test_a_folder_that_resists_is_never_verified(sweep, folder, unprivileged, mode):
    folder.add(["avatars/987654/a.png"])
    (folder.path / "avatars/987654").chmod(mode)
    result = sweep.run(wrapper=unprivileged).expect(1, rows=0)
    assert "Permission denied" in result.stderr and "987654" not in result.output
    (folder.path / "avatars/987654").chmod(0o700)
    sweep.run(wrapper=unprivileged).expect(0, state="verified", rows=1)
