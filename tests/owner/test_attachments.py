"""Shrinking changes how fine a picture is, and keeps its gain map and its video."""

import io
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import phone_files as phones
import pillow_heif
import pytest
import second_reader as second
from archives import contents, fill
from pictures import photograph, psnr
from PIL import Image

import blindpress
from blindpress import imagefiles
from blindpress.format.container import Index, shrunk
from blindpress.owner import losses
from blindpress.owner.decrypt import as_file
from blindpress.owner.opening import Opener, read_preamble
from blindpress.provider.target import Target

SOURCES = {
    "ultra hdr": phones.ultra_hdr,
    "motion photo": phones.motion_photo,
    "both": lambda: phones.motion_photo(with_map=True),
    "samsung's motion photo": phones.samsungs_motion_photo,
    "apple's heic": lambda: phones.heic(auxiliary=[phones.APPLES_MAP], exif=phones.tags(apple=(1.5, 0))),
    "moving heic": lambda: phones.heic(trailer=phones.box(b"mpvd", phones.video())),
    "heic and video": lambda: phones.heic(trailer=phones.video()),
}
MOVING = ["motion photo", "both", "samsung's motion photo", "moving heic", "heic and video"]


def smaller(blob):
    """With all but its last two lossy layers."""
    index = Index.parse(blob)
    return shrunk(blob, index, index.keeping(len(index.grades) - 3))


def opened(blob, key, **options):
    return Opener(key, lambda _: None).open(io.BytesIO(blob), **options)


def restored(blob, key, format=None, **options):
    found = opened(blob, key, **options)
    data = b"".join(as_file(found, format)[0])
    return data, losses.lost_parts(found, data)


def video_in(data):
    """As Android finds it: by its length, from the end."""
    assert b'GCamera:MotionPhoto="1"' in data and data.count(b"<rdf:Description") == 1 + (b"GainMap" in data)
    return data[-int(re.search(rb'"MotionPhoto" Item:Mime="video/mp4" Item:Length="(\d+)"', data)[1]) :]


@pytest.mark.parametrize("name", SOURCES)
def test_a_whole_file_gives_its_source_back(encrypt_bytes, key, name):
    source = SOURCES[name]()
    blob = encrypt_bytes(source)
    assert blindpress.info(blob)["attachments"] > 0
    assert restored(blob, key) == (source, [])
    assert blindpress.decrypt_file(blindpress.compress(blob, max_error=0), key) == source


@pytest.mark.parametrize("size", [300_000, 5 << 20])
@pytest.mark.parametrize("picture", [lambda: phones.jpeg(photograph(192, 256)), phones.heic], ids=["jpeg", "heic"])
def test_a_video_is_stored_once(encrypt_bytes, picture, size):
    added = len(encrypt_bytes(picture() + phones.video(size))) - len(encrypt_bytes(picture()))
    assert size < added < 1.01 * size


@pytest.mark.parametrize("name", MOVING)
def test_every_stored_size_keeps_the_video(encrypt_bytes, key, name):
    blob = encrypt_bytes(SOURCES[name]())
    sizes = Index.parse(blob).sizes
    for size in sizes[0], sizes[len(sizes) // 2], sizes[-2]:
        small = blindpress.compress(blob, max_bytes=size)
        data, lost = restored(small, key)
        assert (len(small), video_in(data), lost) == (size, phones.video(), [])
        assert Image.open(io.BytesIO(data)).size == (256, 192)
    with pytest.raises(blindpress.TargetError):
        blindpress.compress(blob, max_bytes=len(phones.video()))


def test_a_restored_motion_photo_keeps_its_moment_its_tags_and_its_size(encrypt_bytes, key):
    source = phones.motion_photo(with_map=True)
    data, _ = restored(smaller(encrypt_bytes(source)), key)
    assert b'PresentationTimestampUs="750000"' in data and b'dc:format="kept"' in data
    assert len(data) <= len(source)


@pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")
def test_exiftool_finds_the_gain_map_and_the_video(encrypt_bytes, key):
    data, _ = restored(smaller(encrypt_bytes(phones.motion_photo(with_map=True))), key)

    def asked(*options):
        return subprocess.run(["exiftool", *options, "-"], input=data, capture_output=True, check=True).stdout

    gain_map = asked("-b", "-MPImage2")
    assert asked("-a", "-s3", "-DirectoryItemLength").split() == [b"%d" % len(gain_map), b"%d" % len(phones.video())]
    assert data.endswith(gain_map + phones.video())


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_a_shrunk_ultra_hdr_picture_is_as_bright_as_its_source(encrypt_bytes, key, orientation):
    source = phones.ultra_hdr(orientation)
    data, lost = restored(smaller(encrypt_bytes(source)), key)
    turn = {1: lambda a: a, 2: np.fliplr, 6: lambda a: np.rot90(a, -1), 7: lambda a: np.rot90(a, 2).swapaxes(0, 1)}

    def means(hdr):
        return hdr.reshape(len(hdr) // 16, 16, -1, 16, 3).mean((1, 3, 4))

    wanted = means(turn[orientation](phones.hdr_of(source)))
    assert np.abs(np.log2(means(phones.hdr_of(data)) / wanted)).mean() < 0.05 and not lost
    assert wanted.max() > 1


def apples_stops(stops):
    coded = phones.gains(192, 256) / 255
    linear = np.where(coded < 0.081, coded / 4.5, ((coded + 0.099) / 1.099) ** (1 / 0.45))
    return np.log2(1 + (2**stops - 1) * linear)


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize(
    ("options", "stops"),
    [
        ({"auxiliary": [phones.APPLES_MAP], "exif": phones.tags(apple=(1.5, 0.005))}, apples_stops(2.65)),
        ({"auxiliary": [phones.APPLES_MAP], "exif": phones.tags(apple=(0.8, 1))}, apples_stops(1.5)),
        (
            {"auxiliary": [phones.APPLES_MAP], "about_map": phones.packet('HDRGainMap:HDRGainMapHeadroom="4"')},
            apples_stops(2),
        ),
        ({"auxiliary": [phones.SAMSUNGS_MAP], "iso": phones.iso_parameters(2.3)}, 2.3 * phones.gains(192, 256) / 255),
    ],
    ids=["apple's note", "apple's low note", "apple's xmp", "samsung"],
)
def test_a_shrunk_heic_with_a_gain_map_restores_to_ultra_hdr(encrypt_bytes, key, options, stops, turns):
    data, lost = restored(smaller(encrypt_bytes(phones.heic(**options, turns=turns))), key)
    found, bright = phones.stops_of(data)
    assert np.abs(found - np.rot90(stops, turns))[bright].mean() < 0.05 and not lost


def test_a_gain_map_that_only_iso_names_is_not_a_frame(encrypt_bytes, key):
    source = phones.heic(auxiliary=[b"?"], iso=phones.iso_parameters(1))
    source = source.replace(b"auxl", b"none").replace(b"auxC", b"free")
    source = source.replace(b"infe\2\0\0\1\0\2", b"infe\2\0\0\0\0\2")
    blob = encrypt_bytes(source)
    found, bright = phones.stops_of(restored(smaller(blob), key)[0])
    assert blindpress.info(blob)["frames"] == 1
    assert np.abs(found - phones.gains(192, 256) / 255)[bright].mean() < 0.05


def test_a_gain_map_of_three_channels_keeps_each_ones_range(encrypt_bytes, key):
    ranges = "".join(f"<rdf:li>{stops}</rdf:li>" for stops in (1, 2, 3))
    elements = f"<hdrgm:GainMapMax><rdf:Seq>{ranges}</rdf:Seq></hdrgm:GainMapMax>"
    about = phones.packet(
        'hdrgm:Version="1.0" hdrgm:HDRCapacityMax="3" hdrgm:OffsetSDR="0" hdrgm:OffsetHDR="0"', elements
    )
    gain_map = phones.jpeg(np.full((48, 64, 3), (255, 128, 64), np.uint8), xmp=about)
    source = phones.with_image(phones.jpeg(photograph(192, 256), exif=phones.tags(3)), gain_map)
    data, _ = restored(smaller(encrypt_bytes(source)), key)
    found, bright = phones.stops_of(data)
    assert np.abs(found - 2 * 128 / 255)[bright].mean() < 0.05
    assert re.findall(rb"<rdf:li>([\d.]+)<", data) == [b"1.000000", b"2.000000", b"3.000000"]


def test_an_iphones_jpeg_restores_to_ultra_hdr(encrypt_bytes, key):
    gain_map = phones.jpeg(phones.gains(), xmp=phones.packet('HDRGainMap:HDRGainMapVersion="65536"'))
    source = phones.with_image(phones.jpeg(photograph(192, 256), exif=phones.tags(apple=(1.5, 0))), gain_map)
    found, bright = phones.stops_of(restored(smaller(encrypt_bytes(source)), key)[0])
    assert np.abs(found - apples_stops(3))[bright].mean() < 0.05


def test_a_deep_motion_photo_keeps_its_video_rather_than_its_depth(encrypt_bytes, key):
    deep = pillow_heif.from_bytes("RGB;16", (256, 192), (photograph(192, 256) * np.uint16(257)).tobytes())
    deep.save(file := io.BytesIO(), quality=80)
    data, lost = restored(smaller(encrypt_bytes(file.getvalue() + phones.video())), key)
    assert video_in(data) == phones.video() and not lost
    assert psnr(photograph(192, 256), np.asarray(Image.open(io.BytesIO(data)))) > 30


def test_padding_after_a_heics_tags_does_not_rule_out_a_jpeg(encrypt_bytes, key):
    source = phones.heic(exif=phones.tags(subject=(9, 0)) + bytes(190_000), trailer=phones.video())
    data, _ = restored(smaller(encrypt_bytes(source)), key)
    assert video_in(data) == phones.video()
    assert Image.open(io.BytesIO(data)).getexif().get_ifd(34665)[37396] == (9, 0)


def test_what_is_still_lost_is_named(encrypt_bytes, key):
    portrait = phones.heic(auxiliary=[phones.APPLES_MAP, phones.DEPTH_MAP], exif=phones.tags(apple=(1.5, 0)))
    small = smaller(encrypt_bytes(portrait))
    assert restored(small, key)[1] == ["depth map"]
    assert restored(small, key, "png")[1] == ["HDR gain map", "depth map"]
    assert restored(small, key, preview=Target(fit=64))[1] == ["HDR gain map", "depth map"]
    unreadable = phones.heic(auxiliary=[phones.APPLES_MAP])
    assert restored(smaller(encrypt_bytes(unreadable)), key)[1] == ["HDR gain map"]


def test_tags_that_point_to_nothing_are_no_loss(encrypt_bytes, key):
    blob = encrypt_bytes(phones.motion_photo().removesuffix(phones.video()))
    data, lost = restored(smaller(blob), key)
    assert not blindpress.info(blob)["attachments"] and not lost and b"MotionPhoto" not in data


@pytest.mark.parametrize("name", ["both", "moving heic", "apple's heic"])
@pytest.mark.parametrize("fit", [32, 5000])
def test_a_preview_reads_no_attachment(encrypt_bytes, key, name, fit):
    blob = encrypt_bytes(SOURCES[name]())
    layers = blob[: -blindpress.info(blob)["attachments"]]
    assert blindpress.bytes_needed(blob, fit=fit) <= len(layers)
    wanted = blindpress.decrypt(layers, key, fit=fit)
    assert np.array_equal(blindpress.decrypt(layers.ljust(len(blob), b"\0"), key, fit=fit), wanted)
    assert max(wanted.shape) == min(fit, 256)


@pytest.mark.parametrize("name", ["both", "moving heic"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_provider_cannot_drop_change_or_swap_an_attachment_unnoticed(encrypt_bytes, key, name, whole):
    blob, twin = (encrypt_bytes(SOURCES[name]()) for _ in range(2))
    blob = blob if whole else smaller(blob)
    index = Index.parse(blob)
    layers = blob[index.offset : index.layers_end]
    denied = replace(index, header=replace(index.header, attachments=0))
    for changed in (
        shrunk(blob, index, index.for_preview()),
        denied.to_bytes() + layers,
        blob[: index.layers_end],
        blob[:-1] + bytes([blob[-1] ^ 1]),
        blob[: index.layers_end] + twin[-index.attached :],
    ):
        for call in blindpress.decrypt_file, blindpress.decrypt:
            with pytest.raises((blindpress.DamagedError, blindpress.WrongKeyError)):
                call(changed, key)


def test_a_preview_that_a_provider_cuts_has_no_attachment_and_is_shown_when_asked_for(encrypt_bytes, key):
    blob = encrypt_bytes(phones.motion_photo())
    index = Index.parse(blob)
    cut = Target(fit=64).meet(index, preview=True)
    preview = shrunk(blob, index, cut)
    assert len(index.spans(cut)) == 1 and len(preview) < len(phones.video())
    assert blindpress.decrypt(preview, key, preview=True).shape == (192, 256, 3)


def test_verify_fails_a_file_whose_attachments_were_dropped(command, encrypt_bytes):
    blob = encrypt_bytes(phones.motion_photo())
    Path("a.jpg.bp").write_bytes(shrunk(blob, index := Index.parse(blob), index.for_preview()))
    result = command("verify a.jpg.bp -k key")
    assert result.status == 1 and "gain map or video was dropped" in result.err


@pytest.mark.parametrize("name", ["both", "moving heic", "apple's heic"])
def test_salvage_gives_the_picture_when_an_attachment_is_damaged_but_never_as_the_source(encrypt_bytes, key, name):
    blob = encrypt_bytes(SOURCES[name]())
    for damaged in blob[:-1] + bytes([blob[-1] ^ 1]), blob[:-100]:
        found = Opener(key, lambda _: None).salvage(io.BytesIO(damaged))
        data = b"".join(as_file(found)[0])
        assert not found.index.whole and losses.lost_parts(found, data)
        assert psnr(blindpress.decrypt(blob, key), np.asarray(Image.open(io.BytesIO(data)))) > 35


def test_salvage_keeps_a_sound_attachment(encrypt_bytes, key):
    damaged = bytearray(blob := encrypt_bytes(phones.motion_photo()))
    damaged[Index.parse(blob).layers_end - 1] ^= 1
    found = Opener(key, lambda _: None).salvage(io.BytesIO(damaged))
    assert video_in(b"".join(as_file(found)[0])) == phones.video()


def test_a_marker_moves_neither_the_gain_map_nor_the_video(encrypt_bytes, key):
    data, _ = restored(smaller(encrypt_bytes(phones.motion_photo(with_map=True))), key)
    marked = imagefiles.with_marker(data, b"\0mark\0" * 10)
    assert imagefiles.marker_of(io.BytesIO(data)) is None
    assert imagefiles.marker_of(io.BytesIO(marked)) == b"\0mark\0" * 10
    assert imagefiles.without_marker(marked) == (data, b"\0mark\0" * 10)
    assert video_in(marked) == phones.video() and np.array_equal(phones.hdr_of(marked), phones.hdr_of(data))


@pytest.mark.parametrize("shrink", [True, False])
def test_a_restore_without_its_location_keeps_hdr_and_no_place_from_the_video(command, encrypt_bytes, shrink):
    blob = encrypt_bytes(phones.motion_photo(with_map=True))
    Path("a.jpg.bp").write_bytes(smaller(blob) if shrink else blob)
    assert command("decrypt a.jpg.bp -k key -o a.jpg --no-location").status == 0
    data = Path("a.jpg").read_bytes()
    assert b"Timbuktu" not in data and b'MotionPhoto="1"' not in data and phones.hdr_of(data).max() > 1


def test_an_older_file_is_known_to_be_at_risk_from_its_first_layer(encrypt_bytes, key):
    def at_risk(source, version):
        blob = encrypt_bytes(source)
        index = Index.parse(blob)
        return losses.at_risk(
            replace(index, header=replace(index.header, version=version)), read_preamble(io.BytesIO(blob), key)
        )

    assert at_risk(SOURCES["both"](), 2) == ["HDR gain map", "video"]
    assert at_risk(SOURCES["apple's heic"](), 2) == ["HDR gain map"]
    assert at_risk(SOURCES["both"](), 3) == at_risk(phones.heic(), 2) == []


@pytest.mark.parametrize("format", [None, "jpeg"])
def test_both_views_of_a_stereo_heic_come_back_in_one_jpeg(encrypt_bytes, key, format):
    views = photograph(192, 256), photograph(192, 256, left=230)
    source = phones.plain_heic(*views)
    data, _ = restored(smaller(encrypt_bytes(source)), key, format)
    image = Image.open(io.BytesIO(data))
    assert (image.format, image.n_frames) == ("MPO", 2) and len(data) < 3 * len(source)
    for number, view in enumerate(views):
        image.seek(number)
        assert psnr(view, np.asarray(image)) > 27
    assert imagefiles.read(data).samples.shape == (2, 192, 256, 3)


@pytest.mark.parametrize("name", ["both", "moving heic"])
def test_a_new_key_gets_the_attachments_too(encrypt_bytes, key, name):
    source = SOURCES[name]()
    blob = encrypt_bytes(source)
    other = blindpress.Key.generate()
    assert blindpress.decrypt_file(blindpress.rekey(blob, key, other), other) == source
    assert video_in(blindpress.decrypt_file(blindpress.rekey(smaller(blob), key, other), other)) == phones.video()


def test_the_second_reader_finds_the_attachments_and_shrinks_alike(encrypt_bytes, key):
    blob = encrypt_bytes(phones.motion_photo(with_map=True))
    small = second.shrink(blob, 3)
    assert blindpress.compress(blob, max_bytes=len(small)) == small
    gain_map, video = second.read(small, key.secret).attachments
    assert (gain_map.role, video.role, *video.pieces.values()) == (1, 2, phones.video())


def test_a_restore_names_what_is_lost_and_is_not_backed_up_as_a_new_original(command):
    portrait = phones.heic(auxiliary=[phones.APPLES_MAP, phones.DEPTH_MAP], exif=phones.tags(apple=(1.5, 0)))
    fill(Path("photos"), {"a.heic": portrait, "b.jpg": phones.motion_photo(with_map=True)})
    assert command("encrypt photos -k key -o store").status == 0
    assert command("tidy store -k key --quality 60").status == 0
    assert "depth map" in command("decrypt store -k key -o back").err
    assert video_in(Path("back/b.jpg").read_bytes()) == phones.video()
    assert phones.hdr_of(Path("back/a.heic.jpg").read_bytes()).max() > 1
    before = contents(Path("store"))
    shutil.copytree("back", "elsewhere")
    assert command("encrypt elsewhere -k key -o store --update").status == 0
    assert {name for name in contents(Path("store")).keys() - before.keys() if name.endswith(".bp")} == set()
