"""Each video hides the place "Timbuktu", or its coordinates, wherever phones and cameras put one."""

import io
import random
import shutil
import struct
import subprocess
import tracemalloc
from datetime import datetime

import pytest
from videos import box, exiftool, handler, keyed, movie, text_data, timed_keys, track, user_text

from blindpress.errors import Error
from blindpress.imagefiles import without_location
from blindpress.imagefiles.location import pieces_without_location
from blindpress.imagefiles.metadata import dating

PLACE = "+16.7666-003.0026/"
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:p="http://ns.adobe.com/photoshop/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 p:City="Timbuktu" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>"""
APPLE = "com.apple.quicktime."
PICTURE = box(b"avc1", bytes(78))
STEREO = box(b"sowt", struct.pack(">6xH8xHH4xI", 1, 2, 16, 44100 << 16))
SAMPLES = {
    "frames": b"frame one|frame 2",
    "between": b"freeGPS Timbuktu",
    "sound": b"LLRRllrr",
    "gap": b"freeGPS Timbuktu",
    "place": box(b"\0\0\0\1", PLACE.encode()),
    "still": box(b"\0\0\0\1", b"still"),
    "telemetry": b"GPS5 Timbuktu",
    "subtitle": b"\0\x08Timbuktu",
    "last": b"frame three",
}
MEDIA = b"".join(SAMPLES.values())


def chunk(name):
    return {28 + MEDIA.index(SAMPLES[name]): [len(SAMPLES[name])]}


def phone_video():
    frames = {28: [10, 7]} | chunk("last")
    own = box(b"tref", box(b"chap", (6).to_bytes(4))) + box(b"udta", user_text(b"\xa9xyz", PLACE))
    listed = box(b"ilst", box(b"\xa9xyz", text_data(PLACE)), box(b"\xa9nam", text_data("Harbour")))
    values = {
        APPLE + "location.ISO6709": PLACE,
        APPLE + "creationdate": "2019-03-05T10:11:12+0100",
        "maker.videoinfo": '{"place": "Timbuktu"}',
        APPLE + "content.identifier": "pairs it with its picture",
    }
    user_data = [
        user_text(b"\xa9xyz", PLACE),
        box(b"loci", bytes(6), b"Timbuktu\0", bytes(13), b"earth\0\0"),
        box(b"smta", b"Timbuktu"),
        box(b"XMP_", XMP),
        box(b"meta", bytes(4), handler(b"mdir"), listed),
        bytes(4),
    ]
    return movie(
        track(1, b"vide", PICTURE, frames, inside=own, wide=True),
        track(2, b"soun", STEREO, dict.fromkeys(chunk("sound"), (1, 1)), tick=1, size=1),
        track(3, b"meta", timed_keys(APPLE + "location.ISO6709"), chunk("place")),
        track(4, b"meta", timed_keys(APPLE + "still-image-time"), chunk("still")),
        track(5, b"meta", box(b"gpmd", bytes(8)), chunk("telemetry")),
        track(6, b"sbtl", box(b"tx3g", bytes(8)), chunk("subtitle")),
        keyed(values),
        box(b"udta", *user_data),
        box(b"free", b"Timbuktu"),
        media=MEDIA,
        after=box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac"), XMP)
        + box(b"sefd", b"Timbuktu")
        + b"\0\1Timbuktu",
    )


def says_where(data):
    return b"Timbuktu" in data or b"16.7666" in data


def test_the_place_goes_and_frames_sound_date_and_pairing_stay():
    source = phone_video()
    cleaned = without_location(source)
    assert not says_where(cleaned) and b"chap" not in cleaned
    for name in ("frames", "sound", "still", "last"):
        assert cleaned.index(SAMPLES[name]) == source.index(SAMPLES[name])
    assert b"Harbour" in cleaned and b"pairs it" in cleaned
    assert dating.of_file(io.BytesIO(cleaned)) == dating.Dated(datetime(2019, 3, 5, 10, 11, 12), 4)
    assert without_location(cleaned) == cleaned


def test_exiftool_finds_no_place(tmp_path):
    (tmp_path / "before.mov").write_bytes(phone_video())
    (tmp_path / "after.mov").write_bytes(without_location(phone_video()))
    asked = ["-ee", "-a", "-G1", "-location:all", "-ContentIdentifier", "-Warning"]
    before, after = exiftool(*asked, tmp_path / "before.mov", tmp_path / "after.mov")
    assert {"Keys:GPSCoordinates", "UserData:GPSCoordinates", "Track3:GPSCoordinates"} <= before.keys()
    assert after.keys() == {"SourceFile", "Keys:ContentIdentifier"}


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    done = subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c:s mov_text -movflags faststart"),
        ("a.mov", "-c:s mov_text -c:a pcm_s16le -ac 2 -timecode 01:00:00:00 -movflags use_metadata_tags"),
        ("a.mov", "-sn -c:a adpcm_ima_qt"),
        ("a.mp4", "-sn -g 2 -movflags frag_keyframe+empty_moov"),
    ],
)
def test_ffmpeg_plays_the_same_frames_and_sound(tmp_path, name, options):
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:00,400\nTimbuktu\n")
    inputs = [
        "-f",
        "lavfi",
        "-i",
        "testsrc=d=0.5:s=32x32:r=10",
        "-f",
        "lavfi",
        "-i",
        "sine=d=0.5",
        "-i",
        tmp_path / "a.srt",
    ]
    source, cleaned = tmp_path / name, tmp_path / f"cleaned {name}"
    ffmpeg(*inputs, "-c:v", "mpeg4", "-metadata", f"location={PLACE}", *options.split(), source)
    cleaned.write_bytes(without_location(source.read_bytes()))
    before, after = (ffmpeg("-i", path, "-sn", "-f", "framecrc", "-") for path in (source, cleaned))
    assert before == after and before.count(b"\n0,") == 5
    assert [len(each) > 1 for each in exiftool("-ee", "-location:all", source, cleaned)] == [True, False]
    assert not says_where(cleaned.read_bytes())


def test_a_large_video_takes_little_memory(tmp_path):
    size = 64 << 20
    with (tmp_path / "a.mp4").open("w+b") as file:
        file.write(struct.pack(">I4sQ", 1, b"mdat", 16 + size))
        file.seek(16 + size)
        file.write(box(b"moov", track(1, b"vide", PICTURE, {16: [size // 2]})))
        length = file.tell()
        tracemalloc.start()
        total = sum(map(len, pieces_without_location(file)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == length and peak < 4 << 20


FRAMES = track(1, b"vide", PICTURE, {28: [100]})
CAMCORDER = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM".ljust(84)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (movie(FRAMES)[:-9], "cut off"),
        (movie(FRAMES, media=bytes(99)), "cut off"),
        (movie(FRAMES)[:128], "never finished"),
        (movie(box(b"cmov")), "can't be found"),
        (movie(FRAMES, brand=b"crx "), "camera RAW"),
        (movie(FRAMES, media=CAMCORDER), "inside its frames"),
        (movie(FRAMES.replace(b"url \0\0\0\1", b"url \0\0\0\0")), "other files"),
        (movie(FRAMES, track(2, b"meta", box(b"camm"), {}), after=box(b"moof") + box(b"mdat")), "in fragments"),
    ],
    ids=range(8),
)
def test_what_cannot_be_cleaned_is_refused_before_any_piece(source, reason):
    with pytest.raises(Error, match=f"location can't be removed: .*{reason}"):
        pieces_without_location(io.BytesIO(source))


def test_a_damaged_video_is_refused_or_keeps_its_offsets():
    generator = random.Random(0)
    source = phone_video()
    last = source.rindex(b"uuid") - 4
    cleaned = []
    for _ in range(400):
        damaged = bytearray(source)
        damaged[generator.randrange(28 + len(MEDIA) + 4, last)] = generator.choice([0, 1, 4, 255])
        try:
            cleaned.append(without_location(bytes(damaged)))
        except Error as error:
            assert "location can't be removed" in str(error)
    assert len(cleaned) > 200
    assert {each.rindex(b"uuid") - 4 for each in cleaned} == {last}
