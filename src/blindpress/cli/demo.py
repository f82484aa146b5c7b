"""blindpress demo"""

import io
from importlib.resources import files
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import blindpress
from blindpress.batch import locate
from blindpress.cli import messages
from blindpress.cli.options import Force
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.provider.ciphertext_picture import provider_sees
from blindpress.provider.target import format_size

Panel = tuple[str, NDArray[Any]]  # a caption, and its picture

_QUALITIES = (80, 50)
_MARGIN, _CAPTION = 12, 44


def run(*, output: Annotated[str, Parameter(alias="-o")] = "demo-output/demo.png", force: Force = False) -> None:
    """Take a photograph through the sealed and unitary schemes, under a throwaway key, and draw the results.

    Parameters
    ----------
    output
        The picture to write. By default demo-output/demo.png.
    """
    place = locate(output)
    refuse_key_or_model(place)
    if place.exists() and not force:
        raise place.failure("write", FileExistsError())
    with (files(__package__) / "coffee.png").open("rb") as file:
        photograph = np.asarray(Image.open(file))
    print("The photograph: a cup of coffee, by Rachel Michetti (CC0).")
    print("\nsealed: the built-in model, trained on other photographs, with the bits ordered for the eye")
    rows = [_round_trip("sealed", photograph, None)]
    print("\nunitary: a dictionary trained now, on this photograph itself, as in the paper")
    messages.scrambled("unitary")
    rows.append(_round_trip("unitary", photograph, blindpress.train([photograph], scheme="unitary")))
    place.write(_draw(rows), overwrite=force)
    print(f"\nWrote {place}")


def _round_trip(scheme: str, photograph: NDArray[Any], model: blindpress.Model | None) -> list[Panel]:
    key = blindpress.Key.generate()
    whole = blindpress.encrypt(photograph, key, model)
    psnr = _psnr(photograph, blindpress.decrypt(whole, key, model))
    print(f"  encrypted             {format_size(len(whole)):>9}   {psnr}")
    seen = provider_sees(io.BytesIO(whole), max(photograph.shape))
    panels = [("The original", photograph), (f"{scheme}: what the provider sees", seen)]
    for quality in _QUALITIES:
        small = blindpress.compress(whole, quality=quality)
        pixels = blindpress.decrypt(small, key, model)
        size = format_size(len(small))
        print(f"  shrunk to quality {quality}  {size:>9}   {_psnr(photograph, pixels)}")
        panels.append((f"Shrunk with no key to quality {quality}: {size}", pixels))
    return panels


def _psnr(original: NDArray[Any], decrypted: NDArray[Any]) -> str:
    error = np.mean((original.astype(float) - decrypted) ** 2)
    return f"{10 * np.log10(255**2 / error):.1f} dB" if error else "nothing lost"


def _draw(rows: list[list[Panel]]) -> bytes:
    height, width = rows[0][0][1].shape[:2]
    across, down = width + _MARGIN, height + _CAPTION + _MARGIN
    sheet = Image.new("RGB", (across * len(rows[0]) + _MARGIN, down * len(rows)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(28)
    for row, panels in enumerate(rows):
        for column, (caption, pixels) in enumerate(panels):
            left, top = _MARGIN + column * across, row * down
            pen.text((left, top + 6), caption, "black", font)
            sheet.paste(
                Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST), (left, top + _CAPTION)
            )
    sheet.save(file := io.BytesIO(), "png")
    return file.getvalue()
