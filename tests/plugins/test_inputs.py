import sys
from types import ModuleType

from slatelab.plugins.inputs import library_stamp


def test_upgrading_a_library_that_states_no_version_changes_the_stamp(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ranklib", ModuleType("ranklib"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "ranklib.dist-info").mkdir()

    def stamp_at(version):
        (tmp_path / "ranklib.dist-info/METADATA").write_text(f"Name: ranklib\nVersion: {version}\n")
        return library_stamp(["ranklib"])

    assert stamp_at("1.0") == stamp_at("1.0") != stamp_at("1.1")
