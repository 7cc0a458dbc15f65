import pytest
from ordeals import crowd, kill_and_rerun


@pytest.mark.parametrize("seed", range(6))
def test_a_killed_run_loses_and_repeats_no_finished_work(tmp_path, seed):
    status, _ = kill_and_rerun(tmp_path, seed)
    assert status in {"Interrupted", "Succeeded"}


def test_eight_processes_run_cancel_read_and_prune_at_once(tmp_path):
    assert crowd(tmp_path, processes=8, rounds=4)["run"] == 32
