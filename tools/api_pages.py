"""Griffe extensions, with which `make docs` turns the docstrings into the API pages."""

import logging
import re

import griffe


class Strict(griffe.Extension):
    """Stop at a malformed docstring, of which `zensical build --strict` only prints a warning."""

    def __init__(self):
        logging.getLogger("mkdocs.plugins.griffe").addFilter(self.refuse_warnings)

    @staticmethod
    def refuse_warnings(record):
        if record.levelno >= logging.WARNING:
            raise ValueError(record.getMessage())
        return True


class Trim(griffe.Extension):
    """Leave out what only a reader of the source needs."""

    def on_module(self, *, mod, **_):
        """Drop the paragraphs of a design note that are about private modules."""
        if mod.docstring:
            paragraphs = mod.docstring.value.split("\n\n")
            mod.docstring.value = "\n\n".join(p for p in paragraphs if not re.search(r"`_\w", p))

    def on_class(self, *, cls, **_):
        """Drop bare attributes, which repeat the signature, and hand docstrings down."""
        is_tuple = "NamedTuple" in map(str, cls.bases)
        for name, member in list(cls.members.items()):
            if member.is_alias or member.docstring:
                continue
            if member.is_attribute and "property" not in member.labels and not is_tuple:
                del cls.members[name]
            elif member.is_function and not name.startswith("_"):
                inherited = (base.members[name] for base in cls.mro() if name in base.members)
                member.docstring = next((m.docstring for m in inherited if m.docstring), None)
