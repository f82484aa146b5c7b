"""The `atoms` stage of a sealed chain. The coder itself is `patchwise.atoms`."""

from blindpress.codec.patchwise.stage import PatchStage

_STAGE = PatchStage("atoms")
encode, decode, learn = _STAGE.encode, _STAGE.decode, _STAGE.learn
