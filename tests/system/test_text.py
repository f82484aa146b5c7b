"""Windows's names and PowerShell's words, by the rules in Microsoft's manuals."""

import random
from pathlib import Path, PureWindowsPath

import pytest

from blindpress import system
from blindpress.system.windows_text import quote, safe_name


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("2020/été à Łódź.jpg", "2020/été à Łódź.jpg"),
        ("console.jpg/.hidden/com10", "console.jpg/.hidden/com10"),
        ("what?/12:30.jpg", "what？/12：30.jpg"),
        ("..\\..\\x", "..＼..＼x"),
        ("C:x", "C：x"),
        ("etc./tab\t/end ", "etc．/tab␉/end␠"),
        ("aux/Nul.tar.gz/COM¹/con .txt", "aux_/Nul_.tar.gz/COM¹_/con_ .txt"),
        ("caf\udce9", "café"),
    ],
)
def test_a_name_that_windows_forbids_gets_a_readable_one(name, safe):
    assert safe_name(name) == safe


def test_a_safe_name_is_one_part_that_windows_takes_as_it_is():
    rng = random.Random(0)
    pieces = [*'<>:"\\|?*. \na', "..", "C:", "nul", "LPT1", "CONIN$", "\\\\?\\"]
    for _ in range(3000):
        safe = safe_name("".join(rng.choices(pieces, k=rng.randint(1, 4))))
        assert PureWindowsPath("D:/out", safe).parts == ("D:\\", "out", safe)
        assert safe_name(safe) == safe == safe.rstrip(". ")
        assert safe.partition(".")[0].rstrip(" ").upper() not in ("NUL", "LPT1", "CONIN$")


def test_a_command_is_quoted_for_powershell():
    words = ["blindpress", "-k", "C:\\keys\\a.key", "--quality=70", "s3://b/c", "My Pictures", "--include=*.jpg"]
    assert quote(words) == "blindpress -k C:\\keys\\a.key --quality=70 s3://b/c 'My Pictures' '--include=*.jpg'"
    words = ["Ann's", "Ann’s", "$HOME", "a,b", "@a", "-a.b", "a;b", ""]
    assert quote(words) == "'Ann''s' 'Ann’’s' '$HOME' 'a,b' '@a' '-a.b' 'a;b' ''"


def test_any_stored_name_can_be_read_and_stored_again():
    for stored in ("été".encode(), b"caf\xe9", b"\xed\xa0\x80"):
        assert system.encode_name(system.decode_name(stored)) == stored


def test_the_state_is_where_xdg_says_if_that_is_a_whole_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert system.state_folder() == tmp_path / "blindpress"
    monkeypatch.setenv("XDG_STATE_HOME", "relative")
    usual = (".local/state/blindpress", "AppData/Local/blindpress")
    assert system.state_folder() in [Path.home() / each for each in usual]
