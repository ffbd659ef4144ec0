"""What ``import fewshift`` and the registry offer."""

import ast
import doctest
import inspect
import re
from pathlib import Path

import pytest

import fewshift
from fewshift.api.keywords import Options
from fewshift.cli.parser import build_parser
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


@pytest.mark.parametrize("name", sorted({*fewshift.__all__} - {"Cancelled", "FewshiftError"}))
def test_help_gives_every_parameter_the_result_and_an_example(name):
    function = getattr(fewshift, name)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    section = "".join(re.findall(r"Parameters\n-+\n(.*?)\n\n", text, re.DOTALL))
    heads = re.findall(r"^\w[\w, ]*", section, re.MULTILINE)
    assert [word.strip() for head in heads for word in head.split(",")] == [*signature.parameters]
    assert ("Returns\n" in text) == (signature.return_annotation is not None)
    examples = doctest.DocTestParser().get_examples(text)
    assert f"fewshift.{name}(" in ast.unparse(ast.parse("".join(e.source for e in examples)))


@pytest.mark.parametrize(
    ("name", "keyword"),
    [
        ("embed", "ways"),
        ("embed", "method"),
        ("predict", "episodes"),
        ("export", "recipe"),
        ("train", "model"),
        ("compare", "method"),
        ("reproduce", "model"),
        ("evaluate", "strictness"),
    ],
)
def test_a_keyword_that_means_nothing_to_a_function_is_refused(name, keyword):
    with pytest.raises(TypeError, match=rf"{name}\(\) takes no keyword '{keyword}'.*seed"):
        getattr(fewshift, name)("unread", **{keyword: 3})


def test_a_compared_model_cannot_have_episodes_of_its_own():
    with pytest.raises(TypeError, match="no keyword 'shots'"):
        fewshift.compare("unread", ["protonet", {"method": "protonet", "shots": 5}])


@pytest.mark.parametrize(
    "name", ["embed", "train", "evaluate", "failures", "compare", "reproduce", "predict", "export"]
)
def test_a_function_takes_the_shared_keywords_that_its_command_has_as_flags(name):
    command = build_parser()._subparsers._group_actions[0].choices[name]
    flags, shared = {action.dest for action in command._actions}, set(Options.__annotations__)
    assert "seed" in flags
    assert shared & flags == shared & set(inspect.signature(getattr(fewshift, name)).parameters)
