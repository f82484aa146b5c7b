"""Makes Numba stop at LLVM's IR, before it is optimised for this machine. This process can then run no kernel."""

from typing import Any

from llvmlite import ir
from numba.core import callconv, codegen, registry


def start_collecting() -> list[ir.Module]:
    """A list that receives every module that Numba writes from now on."""
    modules: list[ir.Module] = []

    class Collector(codegen.JITCodeLibrary):
        def add_ir_module(self, ir_module: ir.Module) -> None:
            modules.append(ir_module)

        def finalize(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            return 0

    context: Any = registry.cpu_target.target_context
    context.refresh()  # Numba first compiles and runs its own runtime.
    context.codegen()._library_class = Collector
    context.codegen().set_env = lambda name, environment: None
    vars(context).pop("call_conv", None)
    type(context).call_conv = property(_ConstantExceptions)
    return modules


class _ConstantExceptions(callconv.CPUCallConv):
    """An exception holds no path of this machine, and no values from the run, which would need Python's C API."""

    def build_excinfo_struct(self, exc: Any, exc_args: Any, loc: Any, func_name: Any) -> Any:
        return exc, exc_args, None

    def return_dynamic_user_exc(self, builder: Any, exc: Any, exc_args: Any, *_: Any, **__: Any) -> None:
        self.return_user_exc(builder, exc, tuple(each for each in exc_args if isinstance(each, str)))
