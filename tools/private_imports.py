"""An import-linter contract: no package imports another's private module or name.

A package is a direct child of the root, such as ``pinfast.images`` or ``pinfast.metrics``. The
contracts that come with import-linter see only modules, and would need one entry per package.
"""

import ast
from collections.abc import Collection, Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output


class NoPrivateImports(Contract):
    open_to_all = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        (name,) = self.session_options["root_packages"]
        found = list(private_imports(Path(find_spec(name).origin).parent, self.open_to_all))
        return ContractCheck(kept=not found, metadata={"found": found})

    def render_broken_contract(self, check):
        for line in check.metadata["found"]:
            output.print_error(line, bold=False)


def private_imports(root: Path, open_to_all: Collection[str]) -> Iterator[str]:
    """Describe each import under the folder ``root`` that breaks the rule."""
    for file in sorted(root.rglob("*.py")):
        path = file.relative_to(root.parent)
        own_package = path.with_suffix("").parts[1]
        for line, name in _imported_names(file, ".".join(path.parent.parts)):
            top, *parts = name.split(".")
            if top != root.name or not parts or parts[0] == own_package:
                continue
            if any(map(_is_private, parts[1:] if parts[0] in open_to_all else parts)):
                yield f"{path}:{line} imports {name}"


def _imported_names(file: Path, package: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((alias.lineno, f"{module}.{alias.name}") for alias in node.names)


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")
