"""Figure 2 of Nakachi and Kiya: a scrambled dictionary is stored once, and scrambled signals are coded over it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from blindpress.batch import Place
from blindpress.service import downloads
from blindpress.service.guard import within_rights
from blindpress.service.state import BINARY, TAKES_BYTES, State, body_of, state_of

router = APIRouter(prefix="/dictionaries", tags=["sparse codes"])

ARRAY_BYTES = 64 << 20


class Limits(BaseModel, extra="forbid"):
    max_atoms: int | None = None
    max_error: float | None = None
    rule: Literal["classic", "ols"] = "classic"


@router.put("/{name}", status_code=201, openapi_extra=TAKES_BYTES)
async def store_dictionary(name: str, request: Request, overwrite: bool = False) -> dict[str, int]:
    """Store a dictionary: a NumPy .npy file with an atom in each row, real or complex."""
    state = state_of(request)
    place = await state.blocking(state.dictionary, request.user, name)
    with state.jobs.admit():
        body = await _array_body(state, request)
        atoms, length = await state.jobs.run(_shape_of_dictionary, body)
        await state.blocking(state.sweep_beside, place)
        async with state.changing(place):
            allowed = await state.blocking(within_rights, request.user, place, overwrite)
            await state.blocking(state.refuse_unstorable, request.user, place, allowed)
            async with state.room(request.user, place, len(body)):
                await state.blocking(lambda: place.write(body, overwrite=allowed))
    return {"atoms": atoms, "length": length}


@router.post(
    "/{name}/codes", response_class=Response, responses={200: {"content": {BINARY: {}}}}, openapi_extra=TAKES_BYTES
)
async def code_signals(name: str, request: Request, limits: Annotated[Limits, Query()]) -> Response:
    """Post a .npy file with a signal in each row, and get their OMP codes, for `scipy.sparse.load_npz`."""
    state = state_of(request)
    place = await state.blocking(state.dictionary, request.user, name)
    with state.jobs.admit():
        body = await _array_body(state, request)
        codes = await state.jobs.run(_codes, place, body, limits.max_atoms, limits.max_error, limits.rule)
        return await state.blocking(downloads.of_bytes, state, codes)


@router.delete("/{name}", status_code=204)
async def delete_dictionary(name: str, request: Request) -> None:
    """Delete the dictionary."""
    state = state_of(request)
    place = await state.blocking(state.dictionary, request.user, name)
    async with state.changing(place), state.room(request.user, place):
        await state.blocking(place.delete)


async def _array_body(state: State, request: Request) -> bytes:
    return b"".join([piece async for piece in body_of(request, min(ARRAY_BYTES, state.max_upload))])


# These two run in a coding process, which is the only one to load NumPy and the kernels.


def _shape_of_dictionary(body: bytes) -> tuple[int, int]:
    from blindpress.service import arrays

    return arrays.dictionary_from(body).atoms.shape


def _codes(place: Place, body: bytes, max_atoms: int | None, max_error: float | None, rule: str) -> bytes:
    from blindpress.service import arrays

    return arrays.codes_for(body, place, max_atoms, max_error, rule)
