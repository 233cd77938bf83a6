import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.filterwarnings("ignore::giveortake.ServiceWarning")
@pytest.mark.parametrize(
    ("script", "last_figure"),
    [
        ("price_intervals", pytest.approx(0.9, abs=0.05)),
        ("prediction_sets", pytest.approx(0.99, abs=0.02)),
        ("coefficient_interval", -0.1578),
        # Least squares on all ten features has a leave-one-out error of 3,002.
        ("choosing_a_penalty", pytest.approx(3002, rel=0.03)),
    ],
)
def test_an_example_ends_with_the_right_figure(server, monkeypatch, capsys, script, last_figure):
    monkeypatch.setenv("GIVEORTAKE_URL", server.url)
    monkeypatch.setenv("GIVEORTAKE_API_KEY", "sesame")
    runpy.run_path(EXAMPLES / f"{script}.py")
    assert float(capsys.readouterr().out.split()[-1]) == last_figure
