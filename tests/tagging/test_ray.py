import ipaddress
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from spacy_bert_crf.tagging import cluster
from spacy_bert_crf.tagging.job import tag_file
from spacy_bert_crf.tagging.pool import PoolOptions
from spacy_bert_crf.util.errors import UserError


def get_network_isolation_prefix():
    """Return a prefix that runs a command with loopback alone, where the system allows that."""
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    is_available = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if is_available else []


def test_two_workers_match_a_local_run_after_a_worker_restart(
    ruler_path, write_file, run_until_killed, tmp_path
):
    pytest.importorskip("ray")
    options = {"shard_size": 36, "threshold": 0.5}
    lines = [f"{i}张三在北京市" if i % 41 else "炸" for i in range(96)]
    lines[30], lines[70] = "先亡", "亡张三"
    write_file("in/a.txt", "\n".join(lines[:36]))
    directory = write_file("in/b.txt", "\n".join(lines[36:])).parent
    tag_file(ruler_path, directory, tmp_path / "local", **options)
    # Ray resumes a local job that was killed at the first 亡; a worker is at the second.
    run_until_killed(ruler_path, directory, tmp_path / "ray", **options)
    next(tmp_path.glob("load-*")).unlink()

    write_file("site/probe.py", Path(__file__).with_name("probe.py").read_bytes())
    write_file("site/probe-1.dist-info/METADATA", "Name: probe\nVersion: 1\n")
    write_file(
        "site/probe-1.dist-info/entry_points.txt", "[spacy_factories]\nprobe=probe:make_probe\n"
    )
    command = [*get_network_isolation_prefix(), sys.executable, "-m", "spacy_bert_crf"]
    command += ["tag", ruler_path, directory]
    command += ["-o", tmp_path / "ray", "--shard-size", "36", "--ray", "local", "--workers", "2"]
    command += ["--resume", "--threshold", "0.5"]
    # Ray's socket paths must be short.
    with TemporaryDirectory() as home:
        env = {"PYTHONPATH": str(tmp_path / "site"), "PROBE_DIR": str(tmp_path)}
        env = os.environ | env | {"HOME": home, "RAY_TMPDIR": home, "OMP_NUM_THREADS": "2"}
        process = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, start_new_session=True)
        try:
            stderr = process.communicate(timeout=400)[1].decode()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    assert process.returncode == 3 and "96 records (24 from the earlier run)" in stderr, stderr
    assert "Traceback" not in stderr and "Warning" not in stderr, stderr
    local, remote = (sorted((tmp_path / name).iterdir()) for name in ("local", "ray"))
    assert len(remote) == 3 and [p.read_bytes() for p in remote] == [p.read_bytes() for p in local]
    loads = [path.read_text() for path in tmp_path.glob("load-*")]
    assert 2 <= len(loads) <= 3 and set(loads) == {"x"}
    snapshot = json.loads((tmp_path / "died-亡张三").read_text())
    addresses = [ipaddress.ip_address(a.removeprefix("::ffff:")) for a in snapshot["listening"]]
    assert addresses and all(address.is_loopback for address in addresses)
    assert not any("dashboard.py" in command for command in snapshot["commands"])
    assert snapshot["threads"] == 1


@pytest.mark.parametrize(
    ("version", "message"),
    [((3, 14), r"needs Ray Data.*spacy-bert-crf\[ray\]"), ((3, 15), "no build for Python 3.15")],
)
def test_missing_ray_is_explained(ruler_path, write_file, monkeypatch, version, message):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    monkeypatch.setattr(cluster, "sys", SimpleNamespace(version_info=version))
    with pytest.raises(UserError, match=message):
        tag_file(ruler_path, write_file("in.txt", "x"), ray="local")


def test_pool_fits_the_cluster():
    assert PoolOptions("auto", cpus_per_worker=4).get_worker_count({"CPU": 18}) == 4
    assert PoolOptions("auto", use_gpu=True).get_worker_count({"CPU": 18, "GPU": 2}) == 2
    with pytest.raises(UserError, match="resources for 0"):
        PoolOptions("local", worker_count=2, use_gpu=True).get_worker_count({"CPU": 2})
