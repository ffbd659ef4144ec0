"""What ``import fewshift`` and the registry offer."""

import ast
from pathlib import Path

import pytest

import fewshift
from fewshift.methods import method_class, register


def test_every_public_name_resolves_and_is_known_to_type_checkers():
    nodes = ast.walk(ast.parse(Path(fewshift.__file__).with_suffix(".pyi").read_bytes()))
    typed = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert {getattr(fewshift, name).__name__ for name in fewshift.__all__} == typed


def test_a_variant_cannot_take_the_name_of_a_shipped_method():
    shipped = method_class("mcd")
    with pytest.raises(fewshift.FewshiftError, match="a name of its own"):
        register(type("Variant", (shipped,), {}))
    assert method_class("mcd") is shipped
