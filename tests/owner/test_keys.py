import shutil
import subprocess

import bech32
import pytest

from blindpress import Error, Key, Recipient, WrongKeyError

needs_age = pytest.mark.skipif(not shutil.which("age"), reason="the program age is not installed")


def test_the_public_key_is_that_of_rfc_7748():
    key = Key(bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"))
    assert key.recipient.public.hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"


@needs_age
def test_a_key_from_age_works(tmp_path):
    subprocess.run(["age-keygen", "-o", tmp_path / "key"], check=True, capture_output=True)
    public = subprocess.check_output(["age-keygen", "-y", tmp_path / "key"], text=True)
    assert Key.load(tmp_path / "key").recipient == Recipient.parse(public)


@needs_age
def test_our_key_works_in_age(tmp_path, key):
    key.save(tmp_path / "key")
    sealed = subprocess.check_output(["age", "-r", str(key.recipient)], input=b"hello")
    assert subprocess.check_output(["age", "-d", "-i", tmp_path / "key"], input=sealed) == b"hello"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"\n# clé\n\n  {text.strip()}  # mine\n\n".encode("cp1252"),
        lambda text: text.strip().lower().encode(),
    ],
)
def test_a_key_file_works_as_people_save_it(tmp_path, key, save):
    (tmp_path / "key").write_bytes(save(key.to_text()))
    assert Key.load(tmp_path / "key") == key
    (tmp_path / "public").write_bytes(save(f"{key.recipient}\n"))
    assert Recipient.load_all(tmp_path / "public") == [key.recipient]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_named_as_the_cause(tmp_path, key, encoding):
    (tmp_path / "key").write_bytes(key.to_text().encode(encoding))
    with pytest.raises(WrongKeyError, match="UTF-16"):
        Key.load(tmp_path / "key")


def test_no_message_shows_a_secret(tmp_path, key):
    line = key.to_text().split()[-1]
    (tmp_path / "secret").write_text(line)
    mistakes = [
        lambda: Key.parse(line[:-1]),
        lambda: Key.parse(line + "\n" + Key.generate().to_text()),
        lambda: Key.load(line),
        lambda: Key.load(key.to_text()),
        lambda: Recipient.parse(line),
        lambda: Recipient.load_all(tmp_path / "secret"),
    ]
    for mistake in mistakes:
        with pytest.raises(WrongKeyError) as error:
            mistake()
        assert line[20:40] not in f"{error.value} {error.value.hint}".upper()
    assert repr(key) == str(key) == "Key()"


def test_a_key_file_is_private_and_never_replaced(tmp_path, key):
    key.save(tmp_path / "key")
    with pytest.raises(Error, match="exists"):
        Key.generate().save(tmp_path / "key")
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    assert Key.load(tmp_path / "key") == key


def test_a_passphrase_locks_the_key_however_its_accents_are_typed(key):
    text = key.to_text("caf\u00e9")
    assert Key.parse(text, "cafe\u0301") == key
    for wrong in (None, "cafe"):
        with pytest.raises(WrongKeyError, match="passphrase"):
            Key.parse(text, wrong)


def test_a_ruinous_argon2_cost_is_refused():
    groups = bech32.convertbits(bytes([40, 3, 4]) + bytes(64), 8, 5)
    with pytest.raises(WrongKeyError, match="cost"):
        Key.parse(bech32.bech32_encode("blindpress-locked-key-", groups), "passphrase")
