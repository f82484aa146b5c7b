import shutil
import subprocess
import sys

from blindpress import compiled

KERNEL = "from blindpress.compiled import kernel\n{imports}\n@kernel\ndef {name}():\n    return {value}\n"


def test_an_upgrade_never_runs_a_kernel_that_was_cached_before_it(tmp_path):
    codec = tmp_path / "blindpress" / "codec"
    codec.mkdir(parents=True)
    (codec.parent / "__init__.py").touch()
    shutil.copy(compiled.__file__, codec.parent)
    (codec / "outer.py").write_text(KERNEL.format(imports="from .inner import inner", name="outer", value="inner()"))
    for value in (1, 22):
        (codec / "inner.py").write_text(KERNEL.format(imports="", name="inner", value=value))
        program = "from blindpress.codec.outer import outer; print(outer())"
        assert int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)) == value
    assert list(codec.rglob("outer*.nbi"))
