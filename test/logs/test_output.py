import os

import pytest

from ssl_height_fusion.analysis.simulator import Simulation
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag_writer import write_flight_bag
from ssl_height_fusion.logs.output import atomic_output, check_output


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("out", ["in/log.csv", "in/../in/log.csv", "soft.csv", "hard.csv", "in"])
def test_an_input_is_never_overwritten_under_any_name(tmp_path, out):
    log = tmp_path / "in" / "log.csv"
    log.parent.mkdir()
    log.touch()
    (tmp_path / "soft.csv").symlink_to(log)
    os.link(log, tmp_path / "hard.csv")
    with pytest.raises(HeightFusionError, match="would overwrite the input"):
        check_output(tmp_path / out, [log])


def test_our_own_bag_is_replaced_but_no_other_folder(tmp_path):
    flight, bag = Simulation().hover(0.5).flight(), tmp_path / "run #1?" / "bag"
    write_flight_bag(flight, bag)
    write_flight_bag(flight, bag)
    assert [each.name for each in tmp_path.iterdir()] == ["run #1?"]
    with pytest.raises(HeightFusionError, match="would overwrite the input"):
        check_output(bag / "flight.db3", [bag])
    (bag / "notes.txt").write_text("mine")
    with pytest.raises(HeightFusionError, match="other files"):
        write_flight_bag(flight, bag)
    assert (bag / "notes.txt").read_text() == "mine"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with atomic_output(pipe) as draft:
        assert draft == pipe
    assert pipe.is_fifo()
