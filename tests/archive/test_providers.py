"""The provider's commands on an archive."""

import shutil
from pathlib import Path

import pytest
from archives import contents
from libraries import files_in, succeeds, verdicts

CHOSEN = {"Anna's birthday/cake.jpg", "Anna's birthday/candles.jpg"}


@pytest.fixture
def names(command, photos):
    succeeds(command, "encrypt photos -k key -o store --floor none")
    Path("list").write_text(found := command("ls store -k key --stored-names --before 2020").out)
    return found.split()


@pytest.mark.parametrize("target", ["--psnr 28", "--total 3kB --min-quality 0"])
def test_only_the_listed_files_are_shrunk_and_a_copy_is_still_a_whole_archive(command, names, target):
    succeeds(command, *(f"compress store {to} --files-from list {target}" for to in ("-o small", "--in-place")))
    assert contents(Path("small")) == contents(Path("store"))
    assert verdicts(command, "--require whole", "small") == dict.fromkeys(CHOSEN, "shrunk")


def test_an_empty_list_shrinks_nothing_and_an_unknown_name_is_a_failure(command, names):
    before = files_in()
    Path("list").write_bytes(b"")
    succeeds(command, "compress store --in-place --files-from list --psnr 28")
    assert files_in() == before
    Path("list").write_bytes(f"\ufeffstore/{names[0]}\r\n\r\n../elsewhere.bp\r\n".encode())
    result = command("compress store --in-place --files-from list --psnr 28")
    assert result.status == 1 and result.err.count("is listed") == 1
    assert [name for name, data in files_in().items() if data != before[name]] == names[:1]


def test_two_catalogues_are_never_mixed_in_one_output(command, store):
    succeeds(command, "encrypt photos/Holiday -k key -o other", "compress other -o small --psnr 28", "ls small -k key")
    before = contents(Path("small"))
    assert "holds another archive" in command("compress store -o small --psnr 28 --force").err
    assert contents(Path("small")) == before
    shutil.rmtree("small")
    succeeds(command, "compress store -o small --psnr 28", "verify small -k key")
