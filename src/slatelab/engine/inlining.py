"""Numba optimises and assembles every function that it compiles, again at each level of calls.

A kernel is only ever linked into an entry point, so here it is just simplified.
"""

from collections.abc import Iterator
from types import SimpleNamespace

import llvmlite.binding as llvm
from numba.core.codegen import CodeLibrary, JITCodeLibrary
from numba.core.compiler import Compiler


class _Unassembled(JITCodeLibrary):
    codegen = SimpleNamespace(set_env=lambda *_: None)  # no machine code needs an environment

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        """Its own code and all that it calls, each once. What is not called in the end is dropped."""
        module = self._final_module.clone()
        for library in reversed(list(_callees_first(self, {self}))):
            own = isinstance(library, _Unassembled)
            module.link_in(library._final_module if own else library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        return module


def _callees_first(library: CodeLibrary, seen: set[CodeLibrary]) -> Iterator[CodeLibrary]:
    for callee in library._linking_libraries if isinstance(library, _Unassembled) else ():
        if callee not in seen:
            seen.add(callee)
            yield from _callees_first(callee, seen)
            yield callee


class ForInlining(Compiler):
    def define_pipelines(self) -> list[object]:
        self.state.library = _Unassembled(self.state.targetctx.codegen(), "kernel")
        return super().define_pipelines()
