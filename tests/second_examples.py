"""A plain decoder of `examples`, written from docs/format/family.md. It shares no code with the package."""

import numpy as np
from second_bitplanes import round16


def undo_rows(rows):
    n = rows.shape[-1]
    x = np.zeros_like(rows)
    x[..., ::2], x[..., 1::2] = round16(57007 * rows[..., : (n + 1) // 2]), round16(75340 * rows[..., (n + 1) // 2 :])
    for step, factor in enumerate((29066, 57862, -3472, -103949)):
        j = np.arange(step % 2, n, 2)
        x[..., j] -= round16(factor * (x[..., abs(j - 1)] + x[..., n - 1 - abs(n - 2 - j)]))
    return x


def examples(cursor, job):
    shape, model, kind, terms = job.shape, job.model, np.iinfo(job.dtype), []
    if model["examples.shape"].tolist() != [*shape, kind.bits, kind.min < 0]:
        return None
    while not terms or terms[-1] & 1:
        terms.append(int.from_bytes(cursor.take(3)))
    weights = np.array([((term >> 1) + 2048) % 4096 - 2048 for term in terms])
    if not weights.any():
        return None
    total = weights @ model["examples.values"][[term >> 13 for term in terms]]
    planes = np.zeros((shape[0], shape[3], *shape[1:3]), np.int64)
    planes.flat[model["examples.places"]] = round16(total * model["examples.steps"])
    for level in reversed(range(5)):
        part = planes[..., : -(-shape[1] >> level), : -(-shape[2] >> level)]
        if min(part.shape[2:]) > 1:
            part[:] = undo_rows(undo_rows(part).mT).mT
    return np.moveaxis(planes + 8 >> 4, 1, 3).clip(kind.min, kind.max)
