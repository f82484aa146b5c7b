import base64
import hmac
import re
import shutil
import subprocess
from pathlib import Path

import bech32
import numpy as np
import pytest
import second_reader as second
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

import blindpress
from blindpress import Error, Key, Recipient, WrongKeyError

NUMBERS = np.eye(3) / 7  # stored whole, so nothing is compiled
needs_age = pytest.mark.skipif(not shutil.which("age"), reason="the program age is not installed")


@pytest.fixture(params=[False, True], ids=["x25519", "post-quantum"])
def either(request):
    """A key of each kind."""
    return Key.generate(post_quantum=request.param)


def age_keygen(path, post_quantum):
    """Makes a key, and gives its public key."""
    made = subprocess.run(["age-keygen", *["-pq"] * post_quantum, "-o", path], capture_output=True, text=True)
    if "not defined: -pq" in made.stderr:
        pytest.skip("age is older than 1.3, and has no post-quantum keys")
    return subprocess.check_output(["age-keygen", "-y", path], text=True)


def post_quantum():
    return Key.generate(post_quantum=True)


def opens(key, blob):
    try:
        return np.array_equal(blindpress.decrypt(blob, key), NUMBERS)
    except WrongKeyError:
        return False


def test_the_public_key_is_that_of_rfc_7748():
    key = Key(bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"))
    assert key.recipient.public.hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"


@needs_age
@pytest.mark.parametrize("post_quantum", [False, True])
def test_a_key_from_age_works(tmp_path, post_quantum):
    public = age_keygen(tmp_path / "key", post_quantum)
    key = Key.load(tmp_path / "key")
    assert str(key.recipient) == public.strip()
    assert opens(key, blindpress.encrypt(NUMBERS, None, recipients=[public]))


@needs_age
def test_our_key_works_in_age(tmp_path, either):
    age_keygen(tmp_path / "theirs", either.post_quantum)
    either.save(tmp_path / "key")
    sealed = subprocess.check_output(["age", "-r", str(either.recipient)], input=b"hello")
    assert subprocess.check_output(["age", "-d", "-i", tmp_path / "key"], input=sealed) == b"hello"


@needs_age
def test_our_post_quantum_slot_is_ages_with_another_label(tmp_path):
    public, secret = age_keygen(tmp_path / "key", True), second.secret_key((tmp_path / "key").read_text())
    sealed = subprocess.check_output(["age", "-r", public.strip()], input=b"")
    header, stanza, body, mac = re.match(rb"(.*\n-> mlkem768x25519 (.*)\n(.*)\n---) (.*)", sealed).groups()
    stanza, body, mac = (base64.b64decode(text + b"==") for text in (stanza, body, mac))
    file_key = second.unwrap(secret, stanza + body, b"age-encryption.org/mlkem768x25519")
    assert mac == hmac.digest(second.expand(second.extract(b"", file_key), b"header"), header, "sha256")
    ours = blindpress.encrypt(NUMBERS, None, recipients=[public])
    assert second.read(ours, secret).source.endswith(NUMBERS.tobytes())


def test_keygen_makes_a_post_quantum_key_that_every_command_takes(command, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_PASSPHRASE", "open sesame")
    Path("a.txt").write_text("minutes")
    public = command("keygen --post-quantum --passphrase -o pq").out.strip()
    assert (public[:7], len(public)) == ("age1pq1", 1959)
    assert command(f"encrypt a.txt -r {public} -o a.bp").status == 0
    assert '"post-quantum key"' in command("info a.bp --json").out
    assert command("rekey a.bp -k pq -o b.bp").status == 0
    assert command("decrypt b.bp -k pq -o back.txt").status == 0
    assert Path("back.txt").read_text() == "minutes"
    assert "never replaced" in command("encrypt a.txt -k key -o pq --force").err


def test_a_post_quantum_owner_pays_no_bytes(key):
    assert len(blindpress.encrypt(NUMBERS, post_quantum())) == len(blindpress.encrypt(NUMBERS, key))


def test_no_x25519_slot_is_put_beside_a_post_quantum_reader(key):
    strong, weak = post_quantum(), Key.generate()
    for owner, others in [(strong, [weak]), (None, [strong, weak]), (key, [weak, strong])]:
        with pytest.raises(ValueError, match="not post-quantum"):
            blindpress.encrypt(NUMBERS, owner, recipients=[other.recipient for other in others])
    copy = blindpress.rekey(blindpress.encrypt(NUMBERS, strong), strong, None, recipients=[weak.recipient])
    assert opens(weak, copy)


def test_five_post_quantum_readers_fit_beside_any_owner(command, either):
    *readers, sixth = [post_quantum() for _ in range(6)]
    blob = blindpress.encrypt(NUMBERS, either, recipients=[reader.recipient for reader in readers])
    assert [opens(each, blob) for each in (either, *readers, sixth)] == [True] * 6 + [False]
    Path("a.bp").write_bytes(blob)
    assert command("info a.bp --json").out.count("post-quantum key") == 5
    with pytest.raises(Error, match="6 post-quantum recipients is over the limit of 5"):
        blindpress.encrypt(NUMBERS, either, recipients=[reader.recipient for reader in (*readers, sixth)])


@pytest.mark.parametrize("spoil", [lambda data: b"\xff" * 3 + data[3:], lambda data: data[:-32] + bytes(32)])
def test_an_unusable_public_key_is_refused(either, spoil):
    spoiled = spoil(either.recipient.public) if either.post_quantum else bytes(32)
    with pytest.raises(WrongKeyError, match=r"^age1\w{58} is not a usable"):
        blindpress.encrypt(NUMBERS, None, recipients=[Recipient(spoiled)])


def test_every_key_of_a_file_opens_and_only_the_first_seals(tmp_path):
    keys, stranger = [Key.generate(), post_quantum(), Key.generate()], Key.generate()
    several = Key.parse("".join("\ufeff" + key.to_text() for key in [*keys, keys[0]]))
    for key in keys:
        assert opens(several, blindpress.encrypt(NUMBERS, key))
        assert opens(several, blindpress.encrypt(NUMBERS, None, recipients=[key.recipient]))
        assert opens(several, blindpress.encrypt(NUMBERS, stranger, recipients=[key.recipient]))
    assert not opens(several, blindpress.encrypt(NUMBERS, stranger))
    moved = blindpress.rekey(blindpress.encrypt(NUMBERS, keys[2]), several, several)
    assert [opens(key, moved) for key in keys] == [True, False, False]
    assert Key.parse(several.to_text()) == several == Key(keys[0].secret, others=tuple(keys[1:]))
    with pytest.raises(WrongKeyError, match="more than 64"):
        Key.parse(keys[0].to_text() * 65)


def test_damage_is_still_named_when_a_later_key_opens_the_file(key):
    blob = blindpress.encrypt(np.random.default_rng(0).random((400, 400)), key)
    with pytest.raises(blindpress.DamagedError):
        blindpress.decrypt(blob[:-1] + bytes([blob[-1] ^ 1]), Key.parse(Key.generate().to_text() + key.to_text()))


def test_locked_keys_ask_for_their_passphrase_once(key):
    other, answers = post_quantum(), ["sesame"]
    assert Key.parse(key.to_text("sesame") + other.to_text("sesame"), answers.pop).others == (other,)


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
def test_a_key_file_works_as_people_save_it(tmp_path, either, save):
    key = either
    (tmp_path / "key").write_bytes(save(key.to_text()))
    assert Key.load(tmp_path / "key") == key
    (tmp_path / "public").write_bytes(save(f"{key.recipient}\n"))
    assert Recipient.load_all(tmp_path / "public") == [key.recipient]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_named_as_the_cause(tmp_path, key, encoding):
    (tmp_path / "key").write_bytes(key.to_text().encode(encoding))
    with pytest.raises(WrongKeyError, match="UTF-16"):
        Key.load(tmp_path / "key")


def pem(key, form):
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


SSH = ed25519.Ed25519PrivateKey.generate()
SSH_SECRET = pem(SSH, serialization.PrivateFormat.OpenSSH)
SSH_PUBLIC = SSH.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
NOT_KEYS = {
    "ssh": (SSH_SECRET, "an SSH key"),
    "ssh-public": (SSH_PUBLIC + b" me@home\n", "an SSH key"),
    "pem": (pem(ec.generate_private_key(ec.SECP256R1()), serialization.PrivateFormat.PKCS8), "SSH, TLS or PGP key"),
    "age": (b"age-encryption.org/v1\n-> scrypt c2FsdA 18\nYm9keQ\n--- bWFj\n" + bytes(range(256)), "encrypted by age"),
    "plugin": (bech32.bech32_encode("age-plugin-yubikey-", [0] * 20).upper().encode(), "hardware token"),
    "plugin-public": (bech32.bech32_encode("age1tag", [0] * 53).encode(), "hardware token"),
    "binary": (bytes(range(256)), "not text"),
    "zeroed": (bytes(256), "not text"),
}


@pytest.mark.parametrize(("content", "cause"), NOT_KEYS.values(), ids=NOT_KEYS)
def test_what_is_given_for_a_key_is_named(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    for load in (Key.load, Recipient.load_all):
        with pytest.raises(WrongKeyError, match=cause):
            load(tmp_path / "file")


def test_a_key_given_as_an_argument_is_named(command, either):
    assert "an SSH key" in command(f"encrypt key -o out -r '{SSH_PUBLIC.decode()}'").err
    assert "a public key was given" in command(f"encrypt key -o out -k {either.recipient}").err
    assert "mistyped" in command(f"encrypt key -o out -r {str(either.recipient)[:-1]}").err
    assert "a secret key was given" in command(f"encrypt key -o out -r {either.to_text().split()[-1]}").err


@needs_age
@pytest.mark.parametrize("armour", [[], ["--armor"]])
def test_a_key_that_age_locked_is_named_and_works_through_a_pipe(tmp_path, key, armour):
    inner, locked = post_quantum(), tmp_path / "locked"
    key.save(tmp_path / "key")
    subprocess.run(["age", *armour, "-r", str(key.recipient), "-o", locked], input=inner.to_text().encode(), check=True)
    with pytest.raises(WrongKeyError, match="encrypted by age"):
        Key.load(locked)
    with subprocess.Popen(["age", "-d", "-i", tmp_path / "key", locked], stdout=subprocess.PIPE) as age:
        assert Key.load(f"/dev/fd/{age.stdout.fileno()}") == inner


def test_no_message_shows_a_secret(command, either):
    plain, locked = (either.to_text(passphrase).split()[-1] for passphrase in (None, "sesame"))
    slips = [plain.lower(), plain[:-1], plain[1:], plain[-59:], plain.replace("-", "_"), either.to_text()]
    for secret in [plain, locked, SSH_SECRET.decode(), *slips]:
        Path("file").write_text(f"{secret}\n?")
        said = [command(f"encrypt key -o out {option}='{secret}'").err for option in ("--key", "--recipient")]
        said += [command(f"keygen --output='{secret}'").err]
        mistakes = [Key.load, Recipient.parse, Recipient.load_all, lambda path: blindpress.load_model(path, either)]
        for mistake, given in [
            *((each, secret) for each in mistakes),
            (Key.load, "file"),
            (Recipient.load_all, "file"),
        ]:
            with pytest.raises(WrongKeyError) as error:
                mistake(given)
            said += [f"error: {error.value} {error.value.hint}"]
        part = (secret.splitlines()[1] if "BEGIN" in secret else secret)[-30:-5].upper()
        assert all("error" in text and part not in text.upper() for text in said)
    assert sorted(map(str, Path().iterdir())) == ["file", "key"]
    assert repr(either) == str(either) == "Key()"


def test_a_file_may_be_named_after_what_it_holds(tmp_path, key):
    for name in ("age-secret-key-1.txt", "age1.key", "ssh-backup.key"):
        key.save(tmp_path / name)
        assert Key.load(tmp_path / name) == key


def test_a_key_file_is_private_and_never_replaced(tmp_path, key):
    key.save(tmp_path / "key")
    with pytest.raises(Error, match="exists"):
        Key.generate().save(tmp_path / "key")
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    assert Key.load(tmp_path / "key") == key


def test_a_passphrase_locks_the_key_however_its_accents_are_typed(either):
    text = either.to_text("caf\u00e9")
    assert Key.parse(text, "cafe\u0301") == either
    for wrong in (None, "cafe"):
        with pytest.raises(WrongKeyError, match="passphrase"):
            Key.parse(text, wrong)


def test_a_ruinous_argon2_cost_is_refused():
    groups = bech32.convertbits(bytes([40, 3, 4]) + bytes(64), 8, 5)
    with pytest.raises(WrongKeyError, match="cost"):
        Key.parse(bech32.bech32_encode("blindpress-locked-key-", groups), "passphrase")
