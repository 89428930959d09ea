"""Compiles a graph of Symbols with LLVM, to run on sixteen flights at once in single precision."""

import ctypes
import math
import platform
import struct
from collections.abc import Mapping, Sequence

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from training.symbols import Symbol, Value, needed

LANES = 16
_PIECE = 500  # operations in one function: LLVM takes minutes over a single long one
_F, _I = f"<{LANES} x float>", f"<{LANES} x i32>"
_SIMPLE = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_ATTRIBUTES = '"min-legal-vector-width"="512" "prefer-vector-width"="512"'
# Subnormal numbers make an x86 a hundred times slower, so it is told to take them as zero.
_CONTROL = "store i32 {}, ptr %control\ncall void @llvm.x86.sse.ldmxcsr(ptr %control)"
_FLUSH, _RESTORE = (
    _CONTROL.format(word) * (platform.machine() == "x86_64") for word in (0x9FC0, 0x1F80)
)


def _number(value: float) -> str:
    bits = struct.unpack("Q", struct.pack("d", float(np.float32(value))))[0]
    return f"splat (float 0x{bits:016X})"


def _series(name: str, of: str, terms: Sequence[float]) -> str:
    """Horner's rule, with the result in %name0."""
    lines = [f"%{name}{len(terms) - 1} = fadd {_F} {_number(terms[-1])}, zeroinitializer"]
    for power in reversed(range(len(terms) - 1)):
        lines += [
            f"%{name}x{power} = fmul contract {_F} %{name}{power + 1}, {of}",
            f"%{name}{power} = fadd contract {_F} %{name}x{power}, {_number(terms[power])}",
        ]
    return "\n".join(lines)


# LLVM's own exp and log call the C library once for each lane.
_LIBRARY = f"""
declare {_F} @llvm.sqrt.v{LANES}f32({_F})
declare {_F} @llvm.rint.v{LANES}f32({_F})
declare void @llvm.x86.sse.ldmxcsr(ptr)
define internal {_F} @vector_exp({_F} %x) #0 {{
%low = fcmp olt {_F} %x, {_number(-80.0)}
%bounded = select <{LANES} x i1> %low, {_F} {_number(-80.0)}, {_F} %x
%twos = fmul {_F} %bounded, {_number(1.0 / math.log(2.0))}
%whole = call {_F} @llvm.rint.v{LANES}f32({_F} %twos)
%rest = fsub {_F} %twos, %whole
{_series("p", "%rest", [math.log(2.0) ** n / math.factorial(n) for n in range(7)])}
%count = fptosi {_F} %whole to {_I}
%shifted = shl {_I} %count, splat (i32 23)
%bits = bitcast {_F} %p0 to {_I}
%sum = add {_I} %bits, %shifted
%result = bitcast {_I} %sum to {_F}
ret {_F} %result
}}
define internal {_F} @vector_log({_F} %x) #0 {{
%bits = bitcast {_F} %x to {_I}
%centred = sub {_I} %bits, splat (i32 {0x3F3504F3})
%count = ashr {_I} %centred, splat (i32 23)
%shifted = shl {_I} %count, splat (i32 23)
%left = sub {_I} %bits, %shifted
%mantissa = bitcast {_I} %left to {_F}
%less = fsub {_F} %mantissa, {_number(1.0)}
%more = fadd {_F} %mantissa, {_number(1.0)}
%ratio = fdiv {_F} %less, %more
%square = fmul {_F} %ratio, %ratio
{_series("p", "%square", [2.0 / n for n in (1, 3, 5, 7)])}
%part = fmul {_F} %p0, %ratio
%twos = sitofp {_I} %count to {_F}
%whole = fmul {_F} %twos, {_number(math.log(2.0))}
%result = fadd {_F} %whole, %part
ret {_F} %result
}}
attributes #0 = {{ noinline nounwind {_ATTRIBUTES} }}
"""


def _instruction(name: str, operation: str, operands: list[str]) -> str:
    first, last = operands[0], operands[-1]
    if operation in _SIMPLE:
        return f"{name} = {_SIMPLE[operation]} contract {_F} {first}, {last}"
    if len(operands) == 1:
        function = f"llvm.sqrt.v{LANES}f32" if operation == "sqrt" else f"vector_{operation}"
        return f"{name} = call {_F} @{function}({_F} {first})"
    if_greater, otherwise = {
        "gt": (_number(1.0), _number(0.0)),
        "max": (first, last),
        "min": (last, first),
    }[operation]
    return (
        f"{name}c = fcmp ogt {_F} {first}, {last}\n"
        f"{name} = select <{LANES} x i1> {name}c, {_F} {if_greater}, {_F} {otherwise}"
    )


class Kernel:
    """Call it with the addresses of `arrays`, each of them rows by `width` flights."""

    def __init__(
        self, arrays: Sequence[str], results: Mapping[str, Sequence[Value]], width: int
    ) -> None:
        self._width, self._lines, self._slots = width, [_LIBRARY], {}
        stores: dict[Value, list[tuple[str, int]]] = {}
        for array, values in results.items():
            for row, value in enumerate(values):
                stores.setdefault(value, []).append((array, row))
        graph = [each for each in needed(stores) if each.operation != "input"]
        last_piece = {
            operand: index // _PIECE
            for index, each in enumerate(graph)
            for operand in each.operands
        }
        free: list[int] = []
        signature = ", ".join(f"ptr noalias %{array}" for array in ("scratch", *arrays))
        pieces = range(len(graph) // _PIECE + 1)
        for piece in pieces:
            self._lines.append(f"define internal void @piece{piece}({signature}) #0 {{")
            self._names: dict[Value, str] = {}
            for symbol in graph[piece * _PIECE : (piece + 1) * _PIECE]:
                operands = [self._load(each) for each in symbol.operands]
                name = self._names[symbol] = f"%v{symbol.order}"
                self._lines.append(_instruction(name, symbol.operation, operands))
                places = stores.pop(symbol, [])
                if last_piece.get(symbol, piece) > piece:
                    self._slots[symbol] = free.pop() if free else len(self._slots)
                    places.append(("scratch", self._slots[symbol]))
                self._store(symbol, places)
            if piece == pieces[-1]:  # the results that are inputs or numbers
                for value, places in stores.items():
                    self._store(value, places)
            self._lines.append("ret void\n}")
            for symbol in [each for each in self._slots if last_piece[each] == piece]:
                free.append(self._slots.pop(symbol))
        self._lines.append(f"define void @kernel({signature}) {{\n%control = alloca i32\n{_FLUSH}")
        for lane in range(0, width, LANES):
            self._lines += [
                f"%{a}{lane} = getelementptr float, ptr %{a}, i32 {lane}" for a in arrays
            ]
            given = ", ".join(["ptr %scratch", *(f"ptr %{array}{lane}" for array in arrays)])
            self._lines += [f"call void @piece{piece}({given})" for piece in pieces]
        self._lines.append(f"{_RESTORE}\nret void\n}}")
        self._scratch = aligned(len(free) + 1, LANES)
        self._address = self._scratch.ctypes.data
        self._engine = _compiled("\n".join(self._lines))
        kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (len(arrays) + 1))
        self._function = kind(self._engine.get_function_address("kernel"))

    def __call__(self, *addresses: int) -> None:
        self._function(self._address, *addresses)

    def _place(self, array: str, row: int) -> str:
        name, offset = (
            f"%at{len(self._lines)}",
            row * (LANES if array == "scratch" else self._width),
        )
        self._lines.append(f"{name} = getelementptr float, ptr %{array}, i32 {offset}")
        return f"ptr {name}, align 4"

    def _load(self, value: Value) -> str:
        if not isinstance(value, Symbol):
            return _number(value)
        if value not in self._names:
            where = (
                value.operands if value.operation == "input" else ("scratch", self._slots[value])
            )
            name = self._names[value] = f"%v{value.order}"
            self._lines.append(f"{name} = load {_F}, {self._place(*where)}")
        return self._names[value]

    def _store(self, value: Value, places: list[tuple[str, int]]) -> None:
        for place in places:
            self._lines.append(f"store {_F} {self._load(value)}, {self._place(*place)}")


def _compiled(code: str) -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=1
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(code), machine)
    engine.finalize_object()
    return engine


def aligned(*shape: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    block = np.zeros(size + LANES, np.float32)
    first = -block.ctypes.data // 4 % LANES
    return block[first : first + size].reshape(shape)
