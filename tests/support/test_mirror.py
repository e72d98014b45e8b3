import pytest

from poremark.support.mirror import mirrored_folder


def test_a_second_machine_starts_from_what_the_first_left(tmp_path):
    (store := tmp_path / "store").mkdir()
    with pytest.raises(SystemExit), mirrored_folder(store.as_uri(), tmp_path / "out") as first:
        (first / "state.pt").write_text("step 7")
        raise SystemExit
    assert not first.exists()
    with mirrored_folder(store.as_uri(), tmp_path / "out") as second:
        assert (second / "state.pt").read_text() == "step 7"
        (second / "state.pt").unlink()
    assert not list(store.iterdir())


def test_a_store_out_of_reach_does_not_stop_the_work(tmp_path, caplog):
    with mirrored_folder((tmp_path / "absent").as_uri(), tmp_path / "out") as folder:
        (folder / "state.pt").touch()
    assert "Nothing was kept at" in caplog.text
