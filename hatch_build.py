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
"""The types of variables, from the narrowest to the widest."""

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

_ARRAY_FIELD = """\
    cdef {kind}* _{name}
    cdef object {name}_view
    @property
    def {name}(self):
        return self.{name}_view
    @{name}.setter
    def {name}(self, view):
        self._{name} = {pointer}
        self.{name}_view = view"""


class _ToCython(ast.NodeTransformer):
    """Rewrites the expressions of a function as Cython.

    `ast.unparse` prints a `Name` as it is, so a `Name` can carry Cython syntax such as a cast.
    """

    def __init__(self, constants: dict[str, Any], hints: dict[str, str]) -> None:
        self.constants, self.hints = constants, hints

    def cast(self, kind: str, node: ast.expr) -> ast.expr:
        """Wrap an expression in a C cast."""
        return ast.Name(f"(<{kind}>({ast.unparse(node)}))")

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        """Make integer literals 64 bits wide, so that `1 << 40` does not overflow."""
        return ast.Name(f"({node.value}LL)") if type(node.value) is int else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Replace a module-level constant with its value."""
        if node.id not in self.constants:
            return node
        return ast.Name(f"({ast.unparse(self.visit(ast.Constant(self.constants[node.id])))})")

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        """Replace a field that is an array with its raw pointer."""
        name = f"_{node.attr}" if self.hints.get(node.attr) in _ARRAYS else node.attr
        return ast.Attribute(self.visit(node.value), name)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """Keep `/` a true division, which C would truncate between integers."""
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Div):
            left = self.cast("double", left)
        return ast.BinOp(left, node.op, right)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """Turn conversions into casts, and the method `bit_count` into the C function."""
        self.generic_visit(node)
        match node.func:
            case ast.Name("int" | "float" | "bool" as kind):
                return self.cast(_NUMBERS[kind], node.args[0])
            case ast.Attribute(word, "bit_count"):
                return ast.Call(ast.Name("bit_count"), [word], [])
        return node


def _infer_type(node: ast.expr, known: dict[str, str]) -> str:
    """Infer the C type of an expression.

    `known` has the types of variables under `name`, of fields under `.name`, and of the results of
    functions under `name()`. Anything else is taken to be an integer.
    """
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
            return _widest(_infer_type(part, known) for part in parts)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            kind = known.get(f"{name}()", "int64_t")
            return "double" if "double" in kind else kind
        case ast.BinOp(first, _, second) | ast.IfExp(_, first, second):
            return _widest([_infer_type(first, known), _infer_type(second, known)])
        case ast.UnaryOp(ast.USub() | ast.Invert(), operand):
            return _infer_type(operand, known)
    return "int64_t"


def _widest(kinds: Iterable[str]) -> str:
    """Return the type to which C promotes a mixture of these, and at least a 64-bit integer."""
    return max({"int64_t", *kinds} & {*_WIDENING}, key=_WIDENING.index)


def _variables(function: ast.FunctionDef, known: dict[str, str]) -> dict[str, str]:
    """Infer the C type of each local variable, as the widest of the values that it is given."""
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
    # Widening one variable can widen another that was assigned from it earlier in the text.
    for _ in _WIDENING:
        for target, value in given:
            if isinstance(target, ast.Name) and target.id not in parameters:
                kind = _infer_type(value, known | parameters | kinds)
                kinds[target.id] = _widest([kinds.get(target.id, kind), kind])
    return kinds


def _c_type(annotation: ast.expr | None) -> str:
    """Translate an annotation into a C type. A tuple becomes a Cython tuple of C types."""
    assert annotation is not None
    if isinstance(annotation, ast.Subscript) and isinstance(annotation.slice, ast.Tuple):
        return f"({', '.join(map(_c_type, annotation.slice.elts))})"
    name = ast.unparse(annotation)
    return f"{_ARRAYS[name][0]}*" if name in _ARRAYS else _NUMBERS.get(name, name)


def _pointer(name: str, hint: str) -> str:
    """Write an expression for the address of an array, which checks its elements' type."""
    kind, formats = _ARRAYS[hint]
    return f'<{kind}*>address({name}, b"{formats}", sizeof({kind}))'


def _fields(cls: ast.ClassDef) -> dict[str, str]:
    """Map each field of a class to the text of its annotation."""
    fields = (field for field in cls.body if isinstance(field, ast.AnnAssign))
    return {ast.unparse(field.target): ast.unparse(field.annotation) for field in fields}


def _write_class(cls: ast.ClassDef) -> Iterator[str]:
    """Write a class of `memory.py` as an extension type.

    Each array is a property that keeps the memoryview alive, beside a raw pointer to its data.
    """
    yield f"@cython.final\ncdef class {cls.name}:"
    for name, hint in _fields(cls).items():
        if hint in _ARRAYS:
            yield _ARRAY_FIELD.format(
                name=name, kind=_ARRAYS[hint][0], pointer=_pointer("view", hint)
            )
        else:
            yield f"    cdef public {_NUMBERS[hint]} {name}"


def _write_entry(function: ast.FunctionDef) -> Iterator[str]:
    """Write the wrapper that Python calls, which turns arrays into pointers and frees the GIL."""
    hints = {each.arg: each.annotation for each in function.args.args}
    arrays = {name: ast.unparse(hint) for name, hint in hints.items() if "*" in _c_type(hint)}
    given = [name if name in arrays else f"{_c_type(hint)} {name}" for name, hint in hints.items()]
    yield f"def call_{function.name}({', '.join(given)}):"
    for name, hint in arrays.items():
        yield f"    cdef {_ARRAYS[hint][0]}* _{name} = {_pointer(name, hint)}"
    arguments = [f"_{name}" if name in arrays else name for name in hints]
    call = f"{function.name}({', '.join(arguments)})"
    if (result := _c_type(function.returns)) == "void":
        yield f"    with nogil:\n        {call}"
    else:
        yield f"    cdef {result} result\n    with nogil:\n        result = {call}"
        yield "    return result"


def _write_function(
    function: ast.FunctionDef, rewriter: _ToCython, known: dict[str, str]
) -> Iterator[str]:
    """Write a function as a C function, with a declaration for each of its variables."""
    name, result, arguments = function.name, _c_type(function.returns), function.args.args
    parameters = ", ".join(f"{_c_type(each.annotation)} {each.arg}" for each in arguments)
    yield f"cdef inline {result} {name}({parameters}) noexcept nogil:"
    yield from (f"    cdef {kind} {local}" for local, kind in _variables(function, known).items())
    body = function.body if ast.get_docstring(function) is None else function.body[1:]
    for statement in body:
        yield from (f"    {line}" for line in ast.unparse(rewriter.visit(statement)).splitlines())


def _constants(statements: list[ast.stmt]) -> dict[str, Any]:
    """Evaluate the module-level assignments, in the order of their files' names."""
    constants: dict[str, Any] = {}
    assignments: list[ast.stmt] = [each for each in statements if isinstance(each, ast.Assign)]
    exec(compile(ast.Module(assignments, []), "constants", "exec"), {}, constants)
    nodes = (node for each in assignments for node in ast.walk(each))
    targets = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    if len(targets) != len(constants):
        raise ValueError("two modules of the kernel define the same constant")
    return constants


def cython_source(folder: Path) -> str:
    """Join the kernel's modules into the text of one Cython module.

    It exports `ENTRIES`, the callable entry points and classes, and `CHECKSUMS`, by which
    `extension.py` sees whether the source has changed since.
    """
    sources = {path.name: path.read_bytes() for path in sorted(folder.glob("*.py"))}
    del sources["__init__.py"]
    # What Python calls is what `extension.py` would import under the same name.
    imports = ast.walk(ast.parse(sources.pop("extension.py")))
    entries = {node.asname for node in imports if isinstance(node, ast.alias)}
    # The prelude has C versions of the functions of `bits.py`.
    modules = [ast.parse(source) for name, source in sources.items() if name != "bits.py"]
    statements = [each for module in modules for each in module.body]
    classes = [each for each in statements if isinstance(each, ast.ClassDef)]
    constants = _constants(statements)
    functions = [each for each in statements if isinstance(each, ast.FunctionDef)]
    hints = {name: hint for cls in classes for name, hint in _fields(cls).items()}
    known = {
        **{name: "double" for name, value in constants.items() if isinstance(value, float)},
        **{f".{name}": _NUMBERS.get(hint) or _ARRAYS[hint][0] for name, hint in hints.items()},
        **{f"{function.name}()": _c_type(function.returns) for function in functions},
        **dict.fromkeys(["float()", "exp()", "log()", "log2()", "sqrt()"], "double"),
    }
    checksums = {name: zlib.crc32(source) for name, source in sources.items()}
    lines = [
        _PRELUDE,
        f"CHECKSUMS = {checksums}",
        "ENTRIES = {}",
        *(line for cls in classes for line in _write_class(cls)),
    ]
    for function in functions:
        lines += _write_function(function, _ToCython(constants, hints), known)
        if function.name in entries:
            lines += [*_write_entry(function), f"ENTRIES['{function.name}'] = call_{function.name}"]
    lines += [f"ENTRIES['{cls.name}'] = {cls.name}" for cls in classes]
    return "\n".join(lines) + "\n"


def compile_kernel(scratch: Path) -> Path:
    """Build the extension in a folder. It uses the stable ABI, so it serves Python 3.11 and on."""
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
    """Build the extension, and put it beside the kernel's source."""
    with tempfile.TemporaryDirectory() as scratch:
        built = compile_kernel(Path(scratch))
        # Writing into a library would crash the processes that have it loaded.
        (ROOT / PACKAGE / built.name).unlink(missing_ok=True)
        shutil.move(built, ROOT / PACKAGE)


class KernelHook(BuildHookInterface[Any]):
    """Adds the extension to a wheel, or to the checkout for an editable install."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Compile the kernel. Without a C compiler, warn and build a package in pure Python."""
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
