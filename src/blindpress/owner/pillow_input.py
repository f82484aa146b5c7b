"""A Pillow image that is given to `encrypt`, which takes it as an array."""

from typing import Any

from blindpress.errors import DamagedImageError, UsageError

_PALETTE_MODES = ("P", "PA")
_OTHER_COLOURS = ("CMYK", "YCbCr", "LAB", "HSV")  # whose samples would be taken for RGB or alpha
_MP_ENTRIES = 0xB002  # the tag that lists the pictures in a JPEG file


def loaded(image: Any) -> object:
    """An image whose array holds all that it shows. Anything but a Pillow image is given back as it is."""
    if not hasattr(image, "getexif"):
        return image
    try:
        image.load()
        has_frames = _has_other_frames(image)
    except (OSError, SyntaxError, EOFError) as error:
        raise DamagedImageError(f"Pillow can't read the image: {error}", "use another copy of it") from None
    except (ValueError, AssertionError, AttributeError):  # Which one depends on the format, and on how it was closed.
        raise UsageError("the Pillow image's file is closed", "encrypt it inside its with block") from None
    if has_frames:
        hint = "give its path or its bytes; or image.copy(), for the current frame alone"
        raise UsageError("the Pillow image has several frames, and all but one would be lost", hint)
    if image.mode in _OTHER_COLOURS:
        why = f"an array of a Pillow image in mode {image.mode} loses its colours"
        raise UsageError(why, "give its path, or convert it")
    if image.mode in _PALETTE_MODES:
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image


def _has_other_frames(image: Any) -> bool:
    if image.format == "MPO":  # Pillow counts a camera's preview or gain map as a frame.
        return any(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in image.mpinfo[_MP_ENTRIES])
    return bool(getattr(image, "is_animated", False))
