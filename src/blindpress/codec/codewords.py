"""The `codewords` stage of a sealed chain. The coder itself is `patchwise.codewords`."""

from blindpress.codec.patchwise.stage import PatchStage

_STAGE = PatchStage("codewords")
encode, decode, learn = _STAGE.encode, _STAGE.decode, _STAGE.learn
