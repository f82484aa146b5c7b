"""Whether sealed metadata describes a picture. Its bytes depend on the zlib, lcms and pydicom that wrote them."""

from dataclasses import replace

import numpy as np

from blindpress.imagefiles.metadata import colour_codes, tiff_tags
from blindpress.imagefiles.metadata.pages import Page, decode
from blindpress.imagefiles.picture import Picture, settled, take_apart


def is_described_by(picture: Picture, metadata: bytes) -> bool:
    if metadata == picture.metadata:
        return True
    own, other = (decode(data, picture.samples.shape) for data in (picture.metadata, metadata))
    compared = own.pages, other.pages
    if own.source == other.source and own.rebuildable != other.rebuildable:  # A later release rebuilds more TIFFs.
        compared = list(map(tiff_tags.lifted, own.pages)), list(map(tiff_tags.lifted, other.pages))
    if own.source != other.source or not all(map(_mean_the_same, *compared)):
        return False
    # The range and the masks only correct a lossy picture. They are true if they leave the exact one as it is.
    frames = take_apart(picture.samples, other.pages)
    return all(np.array_equal(frame.pixels, settled(frame.pixels, frame.page)) for frame in frames)


def _mean_the_same(own: Page, other: Page) -> bool:
    other = replace(other, low=own.low, high=own.high, masks=own.masks, coding=own.coding, quantisers=own.quantisers)
    other = replace(other, parts=own.parts, turned_from=own.turned_from, layout=own.layout)  # Format 2 has none.
    if own.icc != other.icc and colour_codes.is_made_like(own.icc, other.icc):
        other = replace(other, icc=own.icc)
    if own.dicom != other.dicom and own.dicom and other.dicom:
        return _data_set(own) == _data_set(other) and own == replace(other, dicom=own.dicom)
    return own == other


def _data_set(page: Page) -> object:
    """Without its lossy steps, which formats 1 and 2 hold as the source had them, and later ones complete."""
    from blindpress.imagefiles.formats import dicom_history, dicom_writer

    dataset = dicom_writer.tags_in(page.dicom)
    for keyword in dicom_history.KEYWORDS:
        dataset.pop(keyword, None)
    return dataset
