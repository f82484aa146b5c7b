import json

from archives import container, fill, stored_whole

from blindpress.cli import main


def test_json_has_an_object_for_each_file_with_the_contracts_fields(tmp_path, capsys):
    blob = container(size=(64, 96), layers=7, floor=22)
    fill(tmp_path, {"b.bp": blob, "a.bp": stored_whole(50)})
    assert main(["info", str(tmp_path), "--json"]) == 0
    stored, image = json.loads(capsys.readouterr().out)
    expected = {"path": str(tmp_path / "b.bp"), "scheme": "sealed", "width": 96, "height": 64, "bytes": len(blob)}
    assert image.items() >= (expected | {"layers": 7, "psnr": None, "floor": 22}).items()
    assert (stored["width"], stored["floor"]) == (None, "whole")


def test_a_model_is_told_from_a_video(tmp_path, capsys):
    fill(tmp_path, {"1": stored_whole(9, model_id=bytes(8)), "2": stored_whole(9)})
    assert main(["info", str(tmp_path)]) == 0
    _, model, video = capsys.readouterr().out.splitlines()
    assert "a model" in model and "verbatim" in video


def test_an_archives_records_are_not_called_models(command, tmp_path):
    fill(tmp_path, {"home/notes.txt": b"some words"})
    assert command("encrypt home -k key -o store").status == 0
    rows = {row["path"].rpartition(".")[2]: row for row in json.loads(command("info store --json").out)}
    assert {suffix: (row["content"], row["model"]) for suffix, row in rows.items()} == {
        "bp": ("file", None),
        "bprecord": ("record", None),
    }
    table = command("info store").out
    assert "a catalogue record" in table and "model" not in table


def test_bad_files_are_named_and_the_rest_are_shown_with_their_names_as_text(tmp_path, capsys):
    fill(
        tmp_path, {"red\x1b[31m.bp": container(), "cut.bp": container()[:-1], "empty": b"", "video.bp": stored_whole(9)}
    )
    assert main(["info", str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 3
    assert "red\\x1b[31m.bp" in out
    assert "cut.bp: the file is cut short" in err
    assert "empty: not a blindpress file" in err
