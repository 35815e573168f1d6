"""Compiles the search kernel when the package is built. Run it to compile in a checkout.

The kernel's modules are plain Python. They are joined into one Cython module, so that the C
compiler can inline across them, and given C types from their annotations. Every integer becomes 64
bits wide and `/` stays true division, so the C computes what the Python does.
"""

import ast
import shutil
import sys
import sysconfig
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.errors import BaseError, CCompilerError

ROOT = Path(__file__).parent
PACKAGE = Path("xailogic/kernel")

_NUMBERS = {"int": "int64_t", "Word": "uint64_t", "float": "double", "bool": "bint", "None": "void"}
_ARRAYS = {
    "Ints": ("int32_t", "il"),
    "Longs": ("int64_t", "lq"),
    "Words": ("uint64_t", "LQ"),
    "Singles": ("float", "f"),
    "Doubles": ("double", "d"),
}
"""The C type of each array's elements, and the buffer formats that may hold it."""
_WIDENING = ("int64_t", "uint64_t", "double")

_PRELUDE = '''\
# cython: language_level=3, cdivision=True, auto_pickle=False, binding=False
cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc cimport math
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from *:
    """
    #ifdef __GNUC__
    #define bit_count __builtin_popcountll
    #define lowest_bit __builtin_ctzll
    #else
    static int bit_count(uint64_t w) { int n = 0; for (; w; w &= w - 1) n++; return n; }
    #include <intrin.h>
    static int lowest_bit(uint64_t w) { unsigned long n; _BitScanForward64(&n, w); return n; }
    #endif
    """
    int64_t bit_count(uint64_t) noexcept nogil
    int64_t lowest_bit(uint64_t) noexcept nogil

cdef void* address(memoryview_, bytes formats, Py_ssize_t size) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(memoryview_, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef bint fits = view.itemsize == size and view.format[0] in formats
    PyBuffer_Release(&view)
    if not fits:
        raise TypeError(f"the kernel needs {size}-byte items of a format in {formats}")
    return view.buf
'''

_ARRAY = """\
    cdef {kind}* _{name}
    cdef object {name}_view
    @property
    def {name}(self):
        return self.{name}_view
    @{name}.setter
    def {name}(self, view):
        self._{name} = {pointer}
        self.{name}_view = view"""


class _Typed(ast.NodeTransformer):
    """Rewrites a function's expressions as Cython. A `Name` carries any text through `unparse`."""

    def __init__(self, constants: dict[str, Any], hints: dict[str, str]) -> None:
        self.constants, self.hints = constants, hints

    def cast(self, kind: str, node: ast.expr) -> ast.expr:
        return ast.Name(f"(<{kind}>({ast.unparse(node)}))")

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Name(f"({node.value}LL)") if type(node.value) is int else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.constants:
            return node
        return ast.Name(f"({ast.unparse(self.visit(ast.Constant(self.constants[node.id])))})")

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        name = f"_{node.attr}" if self.hints.get(node.attr) in _ARRAYS else node.attr
        return ast.Attribute(self.visit(node.value), name)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Div):
            left = self.cast("double", left)
        return ast.BinOp(left, node.op, right)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node.func:
            case ast.Name("int" | "float" | "bool" as kind):
                return self.cast(_NUMBERS[kind], node.args[0])
            case ast.Attribute(word, "bit_count"):
                return ast.Call(ast.Name("bit_count"), [word], [])
        return node


def _kind(node: ast.expr, known: dict[str, str]) -> str:
    """The C type of an expression, given those of names, of `.fields` and of `functions()`."""
    match node:
        case ast.Constant(float()) | ast.BinOp(op=ast.Div()):
            return "double"
        case ast.Name(name):
            return known.get(name, "int64_t")
        case ast.Attribute(attr=name) | ast.Subscript(ast.Attribute(attr=name)):
            return known[f".{name}"]
        case ast.Subscript(ast.Name(name)):
            return "double" if known[name] == "float*" else known[name].rstrip("*")
        case ast.Call(ast.Name("min" | "max" | "abs"), parts):
            return _widest(_kind(part, known) for part in parts)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return "double" if "double" in (kind := known.get(f"{name}()", "int64_t")) else kind
        case ast.BinOp(first, _, second) | ast.IfExp(_, first, second):
            return _widest([_kind(first, known), _kind(second, known)])
        case ast.UnaryOp(ast.USub() | ast.Invert(), operand):
            return _kind(operand, known)
    return "int64_t"


def _widest(kinds: Iterable[str]) -> str:
    return max({"int64_t", *kinds} & {*_WIDENING}, key=_WIDENING.index)


def _variables(function: ast.FunctionDef, known: dict[str, str]) -> dict[str, str]:
    """The C type of each local variable: the widest that it is given."""
    given: list[tuple[ast.expr, ast.expr]] = []
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                given += zip(targets, values, strict=True)
            case ast.Assign([ast.Tuple(targets)], value) | ast.Assign(targets, value):
                given += [(target, value) for target in targets]
            case ast.AugAssign(target, _, value) | ast.For(target, value):
                given.append((target, value))
    parameters = {each.arg: _c_type(each.annotation) for each in function.args.args}
    kinds: dict[str, str] = {}
    for target, value in given * len(_WIDENING):
        if isinstance(target, ast.Name) and target.id not in parameters:
            kind = _kind(value, known | parameters | kinds)
            kinds[target.id] = _widest([kinds.get(target.id, kind), kind])
    return kinds


def _c_type(annotation: ast.expr | None) -> str:
    assert annotation is not None
    if isinstance(annotation, ast.Subscript) and isinstance(annotation.slice, ast.Tuple):
        return f"({', '.join(map(_c_type, annotation.slice.elts))})"
    name = ast.unparse(annotation)
    return f"{_ARRAYS[name][0]}*" if name in _ARRAYS else _NUMBERS.get(name, name)


def _pointer(name: str, hint: str) -> str:
    """An expression for the first element of an array, which checks the elements' type."""
    kind, formats = _ARRAYS[hint]
    return f'<{kind}*>address({name}, b"{formats}", sizeof({kind}))'


def _fields(table: ast.ClassDef) -> dict[str, str]:
    fields = (field for field in table.body if isinstance(field, ast.AnnAssign))
    return {ast.unparse(field.target): ast.unparse(field.annotation) for field in fields}


def _class(table: ast.ClassDef) -> Iterator[str]:
    yield f"@cython.final\ncdef class {table.name}:"
    for name, hint in _fields(table).items():
        if hint in _ARRAYS:
            yield _ARRAY.format(name=name, kind=_ARRAYS[hint][0], pointer=_pointer("view", hint))
        else:
            yield f"    cdef public {_NUMBERS[hint]} {name}"


def _entry(function: ast.FunctionDef) -> Iterator[str]:
    """What Python calls: it turns arrays into pointers, and lets go of the GIL."""
    hints = {each.arg: each.annotation for each in function.args.args}
    arrays = {name: ast.unparse(hint) for name, hint in hints.items() if "*" in _c_type(hint)}
    given = [name if name in arrays else f"{_c_type(hint)} {name}" for name, hint in hints.items()]
    yield f"def call_{function.name}({', '.join(given)}):"
    for name, hint in arrays.items():
        yield f"    cdef {_ARRAYS[hint][0]}* _{name} = {_pointer(name, hint)}"
    call = f"{function.name}({', '.join('_' * (name in arrays) + name for name in hints)})"
    if (result := _c_type(function.returns)) == "void":
        yield f"    with nogil:\n        {call}"
    else:
        yield f"    cdef {result} result\n    with nogil:\n        result = {call}"
        yield "    return result"


def _function(function: ast.FunctionDef, typed: _Typed, known: dict[str, str]) -> Iterator[str]:
    name, result, arguments = function.name, _c_type(function.returns), function.args.args
    parameters = ", ".join(f"{_c_type(each.annotation)} {each.arg}" for each in arguments)
    yield f"cdef inline {result} {name}({parameters}) noexcept nogil:"
    yield from (f"    cdef {kind} {local}" for local, kind in _variables(function, known).items())
    for statement in function.body[ast.get_docstring(function) is not None :]:
        yield from (f"    {line}" for line in ast.unparse(typed.visit(statement)).splitlines())


def cython_source(folder: Path) -> str:
    """The modules of a folder as one Cython module."""
    sources = {path.name: path.read_bytes() for path in sorted(folder.glob("*.py"))}
    del sources["__init__.py"]
    # What Python calls is what `extension.py` would import under the same name.
    imports = ast.walk(ast.parse(sources.pop("extension.py")))
    entries = {node.asname for node in imports if isinstance(node, ast.alias)}
    modules = [ast.parse(source) for name, source in sources.items() if name != "bits.py"]
    statements = [each for module in modules for each in module.body]
    tables = [each for each in statements if isinstance(each, ast.ClassDef)]
    constants: dict[str, Any] = {}
    assignments: list[ast.stmt] = [each for each in statements if isinstance(each, ast.Assign)]
    exec(compile(ast.Module(assignments, []), "constants", "exec"), {}, constants)
    if len(constants) != sum(
        isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        for each in assignments
        for node in ast.walk(each)
    ):
        raise ValueError("two modules of the kernel define the same constant")
    functions = [each for each in statements if isinstance(each, ast.FunctionDef)]
    hints = {name: hint for table in tables for name, hint in _fields(table).items()}
    known = {
        **{name: "double" for name, value in constants.items() if isinstance(value, float)},
        **{f".{name}": _NUMBERS.get(hint) or _ARRAYS[hint][0] for name, hint in hints.items()},
        **{f"{function.name}()": _c_type(function.returns) for function in functions},
        **dict.fromkeys(["float()", "exp()", "log()", "log2()", "sqrt()"], "double"),
    }
    lines = [
        _PRELUDE,
        f"CHECKSUMS = { ({name: zlib.crc32(source) for name, source in sources.items()}) }",
        "ENTRIES = {}",
        *(line for table in tables for line in _class(table)),
    ]
    for function in functions:
        lines += _function(function, _Typed(constants, hints), known)
        if function.name in entries:
            lines += [*_entry(function), f"ENTRIES['{function.name}'] = call_{function.name}"]
    lines += [f"ENTRIES['{table.name}'] = {table.name}" for table in tables]
    return "\n".join(lines) + "\n"


def compile_kernel(scratch: Path) -> Path:
    """Builds the extension in a folder. It uses the stable ABI, so it serves Python 3.11 and on."""
    source = scratch / "_kernel.pyx"
    source.write_text(cython_source(ROOT / PACKAGE), encoding="utf-8")
    # Fused multiply-adds would make the search take other paths on other processors.
    flags = [] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]
    if sysconfig.get_platform() == "linux-x86_64":
        flags.append("-mpopcnt")
    extension = Extension(
        "_kernel",
        [str(source)],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=flags,
        py_limited_api=True,
    )
    distribution = Distribution({"ext_modules": cythonize([extension], quiet=True)})
    command: Any = distribution.get_command_obj("build_ext")
    command.build_lib = command.build_temp = str(scratch)
    distribution.run_command("build_ext")
    return Path(command.get_ext_fullpath("_kernel"))


def compile_in_place() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        built = compile_kernel(Path(scratch))
        # Writing into a library would crash the processes that have it loaded.
        (ROOT / PACKAGE / built.name).unlink(missing_ok=True)
        shutil.move(built, ROOT / PACKAGE)


class KernelHook(BuildHookInterface[Any]):
    """Adds the extension to a wheel, or to the checkout for an editable install."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        try:
            if version == "editable":
                return compile_in_place()
            built = compile_kernel(Path(self._scratch.name))
        except (BaseError, CCompilerError) as error:
            self.app.display_warning(f"The search kernel was not compiled: {error}")
            return None
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(tag=f"cp311-abi3-{platform}", pure_python=False)
        build_data["force_include"][str(built)] = (PACKAGE / built.name).as_posix()
        return None

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


if __name__ == "__main__":
    compile_in_place()
