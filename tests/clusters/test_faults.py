"""The quick part of the soak. Faults of the engine alone are in tests/runs/test_faults.py."""

import pytest

from clusters import faults


@pytest.fixture(scope="module")
def sweep_into(cluster, store, orders, tmp_path_factory):
    job = faults.write_job(tmp_path_factory.mktemp("job"), 1000)
    yield lambda out: faults.Sweep(cluster, store, orders, job, out)
    (orders / "slow").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def undisturbed(sweep_into, tmp_path_factory):
    sweep = sweep_into(tmp_path_factory.mktemp("undisturbed"))
    sweep.finish()
    assert len(sweep.rows("samples")) == 1001 * 4
    return sweep


def suffer(sweep, *troubles, submitted):
    for trouble in troubles:
        assert sweep.go_on(submitted), sweep.driver.log.read_text()
        trouble(sweep)
    sweep.finish()


def test_a_submitted_sweep_on_s3_ends_whole(sweep_into, undisturbed, s3):
    sweep = sweep_into(s3)
    troubles = faults.node_killed, faults.node_drained, faults.writer_killed, faults.storage_down
    suffer(sweep, *troubles, faults.driver_killed_in_mid_write, submitted=True)
    sweep.check(undisturbed)


@pytest.mark.slow
def test_a_sweep_on_a_disk_ends_whole(sweep_into, undisturbed, tmp_path):
    sweep = sweep_into(tmp_path)
    troubles = faults.pod_evicted, faults.ctrl_c, faults.driver_killed_in_mid_write, faults.disk_full
    suffer(sweep, *troubles, submitted=False)
    sweep.check(undisturbed)
