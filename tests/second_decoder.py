"""A second decoder of whole files, from docs/format.md and the chain in docs/format/planes.md.

It shares no code with the package. Of the metadata, it reads only what is quoted from there.
"""

import json
from dataclasses import replace

import numpy as np
import second_examples
import second_jpeg
import second_planes
import second_reader as second
import second_residual
import second_scrambled
import second_version1
import second_wrapper
from second_bitplanes import RangeDecoder
from second_planes import Job, tiles_of

STAGES = {
    "atoms": second_scrambled.stage,
    "codewords": second_scrambled.stage,
    "examples": second_examples.examples,
    "planes": second_planes.planes,
}


def decode(blob, secret, built_in, model=None):
    """The source's bytes, or samples of shape (frames, height, width, channels)."""
    file = second.parse(blob)
    dtype, whole = (None, "uint8", "int8", "uint16", "int16")[file.sample_type], file.marks[-1] == second.WHOLE
    model = built_in[file.model_id[0]] if len(file.model_id) == 1 else model
    job = Job(file.version, file.shape, dtype, model, built_in)
    if file.scheme:
        return second_scrambled.decode(file, secret, job, described(model)["settings"]["variant"])
    content = second.read(blob, secret)
    stream = b"".join(content.stream)
    if content.source is not None:
        return content.source
    if content.kind == 3 and whole:
        return second.with_attachments(second_jpeg.rebuild(stream, job, content.metadata), content.attachments)
    if content.kind == 3:
        return second_jpeg.decode(stream, job)
    if content.kind in (4, 5) and whole:
        stream, wrapper = second_wrapper.split(stream)
    picture = chain(second.Cursor(stream), job, whole)
    return second_wrapper.put_together(picture, wrapper, content.metadata) if content.kind == 4 and whole else picture


def described(model):
    return json.loads(model["model"].tobytes())


def chain(cursor, job, whole):
    lossy = described(job.model)["stages"][:-1]
    if lossy == ["planes"]:
        job = replace(job, thumbnail=second_planes.read_thumbnail(cursor, job))
    for name in lossy:
        job = replace(job, base=STAGES[name](cursor, replace(job, shrunk=not whole and name == lossy[-1])))
        if job.base is not None and not whole and cursor.is_done():
            return job.base
    picture, tiles = np.zeros(job.shape, np.int64) if job.base is None else job.base, tiles_of(job.shape)
    if job.version > 1:
        streams = second_planes.deinterleave(cursor, len(tiles)) if tiles[1:] else [cursor.read()]
        for (place, _), stream in zip(tiles, streams, strict=True):
            picture[place] = second_residual.decode(stream, picture[place].astype(job.dtype), job.built_in[2])
    elif whole:
        for place, _ in tiles:
            stream = cursor.read() if place is tiles[-1][0] else cursor.counted()
            picture[place] = second_version1.exact_tile(RangeDecoder(stream), picture[place])
    return picture
