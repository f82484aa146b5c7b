"""From modules of IR to an object file for one target."""

from collections.abc import Collection, Iterable
from typing import Any

import llvmlite.binding as llvm
from numba.core import cgutils

from blindpress.compiled.targets import Target

_FROM_THE_C_LIBRARY = {"malloc", "free"} | {
    name + suffix for name in ("exp", "exp2", "log", "log2", "log10", "pow", "sqrt") for suffix in ("", "f")
}


def native_machine(target: Target) -> llvm.TargetMachine:
    """With Numba's own choices of relocation and code model, which are those that LLVM's loader takes."""
    relocation = "static" if target.architecture == "x86-64" else "default"
    system = llvm.Target.from_triple(llvm.get_process_triple())
    return system.create_target_machine(cpu=target.cpu, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)


def text_for(machine: llvm.TargetMachine, module: object) -> str:
    """A module that Numba wrote for this machine, as one for that."""
    lines = cgutils.normalize_ir_text(str(module)).splitlines()
    header = [f'target triple = "{machine.triple}"', f'target datalayout = "{machine.target_data}"']
    return "\n".join(header + [line for line in lines if not line.startswith("target ")])


def object_code(machine: llvm.TargetMachine, texts: Iterable[str], exported: Collection[str]) -> bytes:
    whole = _linked(machine, texts, exported)
    # Numba's own steps, so that a kernel is as fast both ways: simplify each function, inline what asks for it, and
    # optimise the whole. Each step ends by removing the counts of references that cancel out.
    for function in whole.functions:
        builder = _pass_builder(machine, level=3)
        _run(builder.getFunctionPassManager(), function, builder)
    for level in (0, 3):
        builder = _pass_builder(machine, level)
        _run(builder.getModulePassManager(), whole, builder)
    _refuse_outside_references(whole)
    return machine.emit_object(whole)


def _pass_builder(machine: llvm.TargetMachine, level: int) -> llvm.PassBuilder:
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_vectorization = level > 0
    tuning.slp_vectorization = False
    return llvm.create_pass_builder(machine, tuning)


def _run(passes: Any, code: Any, builder: llvm.PassBuilder) -> None:
    passes.add_refprune_pass()
    passes.run(code, builder)


def _linked(machine: llvm.TargetMachine, texts: Iterable[str], exported: Collection[str]) -> llvm.ModuleRef:
    """One module, in which all but `exported` is internal, and so may be inlined or dropped."""
    whole = llvm.parse_assembly(text_for(machine, ""))
    for text in texts:
        whole.link_in(llvm.parse_assembly(text))
    for value in (*whole.functions, *whole.global_variables):
        if not value.is_declaration and value.name not in exported:
            value.linkage = "internal"
    whole.verify()
    return whole


def _refuse_outside_references(whole: llvm.ModuleRef) -> None:
    for value in (*whole.functions, *whole.global_variables):
        if value.name.startswith("numba.dynamic.globals"):
            raise ValueError("a kernel reads a global array that is over 1 MB or not contiguous: pass it in")
        if value.is_declaration and not value.name.startswith("llvm.") and value.name not in _FROM_THE_C_LIBRARY:
            raise ValueError(f"a kernel needs {value.name}, which only Numba's own runtime has")
