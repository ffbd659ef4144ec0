import os

import pytest

from fewshift_app.launch import main


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "5"}, "5"), ({"OMP_WAIT_POLICY": "ACTIVE"}, None)],
)
def test_a_command_shortens_idle_spinning_unless_the_user_has_chosen(given, expected, monkeypatch):
    others = {k: v for k, v in os.environ.items() if k not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    monkeypatch.setattr(os, "environ", others | given)
    assert main(["list"]) == 0
    assert os.environ.get("GOMP_SPINCOUNT") == expected
