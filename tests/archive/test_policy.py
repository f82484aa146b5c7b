"""`policy` and `tidy`."""

import json
import random
import re
import time
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import files_in, flip, floors, listed, picture, qualities, rated, restored, stored, succeeds, verdicts

from blindpress import Key

BACK_UP = "encrypt photos -k key -o store --mirror"
TIDY = "tidy store -k key"
YEARS = {f"{year}.jpg": picture(40 * n, f"{year}:06:01 12:00:00") for n, year in enumerate(range(2011, 2019))}
FAVOURITE = picture(330, "2010:06:01 12:00:00", stars=5)
PROTECT = "[[protect]]\nmin-rating = 4\n"


@pytest.fixture
def photos(command):
    return fill(Path("photos"), YEARS | {"favourite.jpg": FAVOURITE})


@pytest.fixture
def policy(command):
    def set_to(text, status=0):
        Path("policy.toml").write_text(text)
        result = command("policy store -k key --set policy.toml")
        assert result.status == status, result.err
        return result.err

    return set_to


def size():
    return sum(map(len, contents(Path("store")).values()))


def test_a_policy_comes_back_as_it_was_written_and_the_provider_sees_none_of_it(command, store, policy, machine):
    assert command("policy store -k key")[:2] == (0, "")
    policy(text := '# ours\nfloor = "quality=60"\n[[protect]]\ninclude = ["Wedding"]\n')
    machine("new")
    assert command("policy store -k key").out == text
    assert b"Wedding" not in b"".join(contents(store).values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('budgett = "1GB"', "did you mean budget"),
        ('shrink_after = "1y"', "did you mean shrink-after"),
        ("[[protect]]\nminrating = 4", "did you mean min-rating"),
        ('[[protect]]\nmin-rating = 4\nbudget = "1GB"', "above the first"),
        ("[[protect]]", "no condition"),
        ("\n", "is empty"),
        ("[[protect]]\nmin-rating = 9", "not a rating"),
        ("[[protect]]\nmin-rating = 4\nmax-rating = 2", "above max-rating"),
        ('floor = "quality=101"', "not a floor"),
        ("floor = 65", "a quality or a PSNR"),
        ('history = "3m"', "not an age"),
        ("budget = 200GB", "not TOML"),
        ('budget = "0"', "0 bytes"),
        ('recipients = ["age1nobody"]', "not a public key"),
        pytest.param(f'recipients = ["{Key.generate().to_text().split()[-1]}"]', "secret key", id="secret key"),
        pytest.param(
            f'recipients = ["{Key.generate().recipient}", "{Key.generate(post_quantum=True).recipient}"]',
            "post-quantum",
            id="mixed kinds",
        ),
    ],
)
def test_a_policy_that_makes_no_sense_changes_nothing(command, store, policy, text, cause):
    before = contents(store)
    assert cause in policy(text, status=2) and contents(store) == before


def test_a_budget_that_cannot_be_met_is_refused(command, store, policy):
    before = contents(store)
    assert "raise the budget to" in policy('budget = "2kB"', status=1) and contents(store) == before


def test_only_the_owner_sets_a_policy_or_tidies(command, photos, friend):
    succeeds(command, f"{BACK_UP} -r {friend}")
    Path("policy.toml").write_text('floor = "none"')
    before = contents(Path("store"))
    for line in ("policy store --set policy.toml", "tidy store --quality 50", "rm store --include 2011.jpg"):
        assert "can only read" in command(f"{line} -k friend").err
    assert contents(Path("store")) == before


def test_a_backup_gives_each_file_what_the_policy_asks(command, photos, policy, friend):
    fill(photos, {"a.tmp": b"x", "2012.xmp": rated(4)})
    policy(f'floor = "quality=70"\nrecipients = ["{friend}"]\nexclude = ["*.tmp"]\n{PROTECT}')
    assert "sealed again" not in succeeds(command, f"{BACK_UP} --quality 20")
    whole = {path for path, quality in qualities(command).items() if quality == 100}
    assert whole == {"favourite.jpg", "2012.jpg"} and min(qualities(command).values()) >= 70
    assert set(restored(command, key="friend")) == set(contents(photos)) - {"a.tmp"}
    succeeds(command, "verify store -k key --source photos")


@pytest.mark.parametrize("naming", ["", "--plain-names"])
@pytest.mark.parametrize("was_shrunk", [False, True])
def test_a_picture_that_is_starred_later_is_kept_whole(command, photos, policy, naming, was_shrunk):
    succeeds(command, f"{BACK_UP} {naming}")
    policy(PROTECT)
    if was_shrunk:
        succeeds(command, f"{TIDY} --quality 60")
    fill(photos, {"2012.jpg.xmp": rated(5)})
    succeeds(command, BACK_UP, "compress store --in-place --quality 1", "verify store -k key")
    assert restored(command)["2012.jpg"] == YEARS["2012.jpg"]


def test_a_shrunk_favourite_whose_source_is_gone_fails_until_it_is_accepted(command, store, photos, policy):
    succeeds(command, f"{TIDY} --quality 80")
    policy(PROTECT)
    succeeds(command, TIDY, "compress store --in-place --quality 1")
    assert qualities(command)["favourite.jpg"] >= 80
    assert verdicts(command) == {"favourite.jpg": "shrunk"}
    assert "favourite.jpg at quality" in succeeds(command, "accept store -k key")
    succeeds(command, "verify store -k key")


def test_tidy_raises_floors_and_adds_readers_and_never_the_reverse(command, photos, policy, friend):
    (other := Key.generate()).save("other")
    succeeds(command, f"{BACK_UP} -r {other.recipient}")
    policy(f'floor = "quality=70"\nrecipients = ["{friend}"]\n{PROTECT}')
    succeeds(command, TIDY)
    expected = dict.fromkeys(YEARS, "quality=70") | {"favourite.jpg": "whole"}
    assert floors(command) == expected
    policy('floor = "quality=30"')
    succeeds(command, TIDY, "verify store -k key")
    assert floors(command) == expected
    assert restored(command, key="friend") == restored(command, key="other") == contents(photos)


def test_a_rekey_with_a_new_list_changes_the_policy_s_readers(command, store, policy, friend):
    policy(f'# ours\nrecipients = ["{friend}"]\n{PROTECT}')
    succeeds(command, TIDY, "rekey store --in-place -k key --drop-recipients", TIDY, BACK_UP)
    text = command("policy store -k key").out
    assert str(friend) not in text and "# ours" in text and "min-rating" in text
    assert command("ls store -k friend").status == 1


def test_a_sender_s_files_get_the_policy_when_they_are_accepted(command, photos, policy, friend, key):
    policy(f'recipients = ["{friend}"]\n{PROTECT}')
    succeeds(command, f"encrypt photos -r {key.recipient} -o store", "accept store -k key", "verify store -k key")
    assert floors(command) == dict.fromkeys(YEARS, "quality=50") | {"favourite.jpg": "whole"}
    assert restored(command, key="friend") == contents(photos)


def test_an_archive_with_no_policy_seals_nothing_again(command, photos):
    succeeds(command, f"{BACK_UP} --floor none")
    before = contents(Path("store"))
    succeeds(command, TIDY, BACK_UP, "accept store -k key")
    assert contents(Path("store")) == before


@pytest.mark.parametrize("share", [0.95, 0.75, 0.62])
def test_the_oldest_go_down_first_and_only_until_the_store_fits(command, store, photos, policy, share):
    fill(photos, {"new.jpg": picture(350, time.strftime("%Y:%m:%d 00:00:01"))})
    succeeds(command, BACK_UP)
    budget = int(size() * share)
    policy(f'budget = {budget}\nfloor = "quality=55"\nshrink-after = "1y"\n{PROTECT}')
    succeeds(command, TIDY, "verify store -k key")
    assert budget - max(map(len, YEARS.values())) < size() <= budget
    now = qualities(command)
    assert now["favourite.jpg"] == now["new.jpg"] == 100
    steps = [now[path] // 10 for path in sorted(YEARS)]
    assert steps[0] < 10 and steps[0] <= steps[-1] and min(now.values()) >= 55
    before = contents(store)
    succeeds(command, TIDY, BACK_UP)
    assert contents(store) == before


def test_a_dry_run_foretells_the_run(command, store, policy):
    policy(f"budget = {int(size() * 0.7)}")
    before = contents(store)
    foretold = command(f"{TIDY} --dry-run")
    rows = json.loads(command(f"{TIDY} --dry-run --json").out)
    assert contents(store) == before
    assert all(word in foretold.out for word in ("would free", "send", "fetch", "2011.jpg"))
    succeeds(command, TIDY)
    shrunk = {path: quality for path, quality in qualities(command).items() if quality < 100}
    assert {row["name"]: row["quality"] for row in rows} == shrunk
    assert sum(row["bytes_in"] - row["bytes_out"] for row in rows) == sum(map(len, before.values())) - size()


def test_a_store_that_cannot_fit_is_taken_to_the_floor_and_told_what_would_help(command, store, photos, policy):
    policy(f'budget = {size() + 9000}\nfloor = "quality=65"\n{PROTECT}')
    fill(photos, {"long.mp4": random.Random(0).randbytes(size())})
    succeeds(command, BACK_UP)
    result = command(TIDY)
    assert result.status == 1 and "videos" in result.err and "raise the budget to" in result.err
    now = qualities(command)
    assert now.pop("favourite.jpg") == 100 and 65 <= min(now.values()) <= max(now.values()) < 80


def test_history_is_pruned_before_anything_is_shrunk(command, store, photos, policy, clock):
    budget = size() + 6000
    fill(photos, {"long.mp4": random.Random(0).randbytes(20_000)})
    succeeds(command, BACK_UP)
    (photos / "long.mp4").unlink()
    succeeds(command, BACK_UP)
    policy(f'budget = {budget}\nhistory = "90d"')
    clock(91)
    succeeds(command, TIDY, "verify store -k key --require whole")
    assert size() <= budget


def test_a_damaged_file_is_left_as_it_is_and_others_make_up_for_it(command, store, policy):
    policy(f"budget = {(budget := int(size() * 0.8))}")
    flip(damaged := stored(command, "2011.jpg"), 400)
    before = damaged.read_bytes()
    assert "2011.jpg" in command(TIDY).err
    assert damaged.read_bytes() == before and size() <= budget


def test_a_quality_shrinks_a_selection_now_but_no_favourite_or_shared_file(command, store, photos, policy):
    fill(photos, {"Album/again.jpg": YEARS["2012.jpg"]})
    succeeds(command, BACK_UP)
    policy(PROTECT)
    before = files_in()
    assert command(f"{TIDY} --quality 70 --exclude Albm").status == 2 and files_in() == before
    succeeds(command, f"{TIDY} --quality 70 --before 2014 --exclude Album")
    shrunk = {path: quality for path, quality in qualities(command).items() if quality < 100}
    assert shrunk.keys() == {"2011.jpg", "2013.jpg"} and min(shrunk.values()) >= 70


def test_a_picture_whose_date_was_corrected_is_not_shrunk_as_an_old_one(command, store, photos, policy):
    corrected = rated(0).replace(b'xmp:Rating="0"', b'xmp:CreateDate="%b"' % time.strftime("%FT%T").encode())
    fill(photos, {"2011.jpg.xmp": corrected})
    succeeds(command, BACK_UP)
    policy('shrink-after = "1y"')
    succeeds(command, f"{TIDY} --quality 60")
    assert qualities(command)["2011.jpg"] == 100 > qualities(command)["2012.jpg"]


def test_a_killed_tidy_is_finished_by_the_next(command, store, policy, friend, before_write):
    policy(f'budget = {int(size() * 0.9)}\nfloor = "quality=60"\nrecipients = ["{friend}"]')
    for ending, nth in [(".bp", 3), (".bprecord", 1), (".bp", 2)]:
        before_write(ending, nth)
        with pytest.raises(before_write.Killed):
            command(f"{TIDY} --threads 1")
    succeeds(command, TIDY, "verify store -k key", "verify store -k friend")
    assert set(listed(command, key="friend")) == {*YEARS, "favourite.jpg"}


@pytest.mark.parametrize("history", ["", 'history = "90d"'])
def test_nothing_is_shrunk_to_make_room_for_a_file_that_was_mended(command, store, policy, history):
    policy(f"budget = {size() + 4000}\n{history}")
    flip(stored(command, "2015.jpg"))
    assert verdicts(command)
    assert "2015.jpg" in succeeds(command, BACK_UP, TIDY)
    assert set(qualities(command).values()) == {100}


def test_the_budget_that_a_hint_offers_is_enough(command, store, policy):
    rules = f'floor = "whole"\n# {"words " * 500}'
    offered = re.search(r"raise the budget to (\S+ \w+)", policy(f'budget = "2kB"\n{rules}', status=1))[1]
    policy(f'budget = "{offered}"\n{rules}')
    succeeds(command, TIDY)
