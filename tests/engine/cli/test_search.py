import json

import pytest

from fewshift.cli.main import run_command
from fewshift.cli.parser import build_parser


def main(words):
    return run_command(build_parser().parse_args(words))


def test_a_photo_is_most_like_itself(small_folder, stand_in_hub, capsys, monkeypatch):
    monkeypatch.chdir(small_folder)
    photo = str(next(small_folder.glob("cat/*/2.jpg")).relative_to(small_folder))
    assert main(["search", "--like", photo, "apple", "cat", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (len(found["paths"]), found["paths"][0]) == (16, photo)
    assert found["scores"] == sorted(found["scores"], reverse=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a cat", "cat"], "no text tower"),
        (["cat"], "words and then the photos"),
        ([" ", "cat"], "give one"),
        (["--like", "gone.jpg", "cat"], "gone.jpg"),
    ],
)
def test_a_mistake_is_explained(small_folder, stand_in_hub, capsys, monkeypatch, words, cause):
    monkeypatch.chdir(small_folder)
    assert main(["search", *words]) == 2
    assert cause in capsys.readouterr().err
