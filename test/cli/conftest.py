import sys

import pytest

from ssl_height_fusion.analysis.simulator.scenarios import simulate
from ssl_height_fusion.cli.main import main
from ssl_height_fusion.logs.write import save_flight


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds log.csv; gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    save_flight(simulate("demo", 0, 15.0), tmp_path / "log.csv")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["ssl-height", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
