"""Threads in worker processes, and unsupported devices."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch

from spacy_bert_crf.models import shim


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_worker_processes_use_one_thread(method, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        pool.submit(bool, shim.TorchShim(torch.nn.Identity, "head")).result()
        assert pool.submit(eval, "__import__('torch').get_num_threads()").result() == 1


def test_mps_device_falls_back_to_cpu(monkeypatch):
    monkeypatch.setattr(shim, "get_torch_default_device", lambda: torch.device("mps"))
    assert shim.TorchShim(torch.nn.Identity, "head").device.type == "cpu"
