"""Real worker processes, with the CPU standing in for Apple's GPU."""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch

import fewshift
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import Cancelled
from fewshift.jobs import CurvePoint, JobContext, Note, Progress
from fewshift.models.spec import ModelSpec
from fewshift.runtime import devices, gpu_workers, worker
from fewshift.runtime.worker import Worker, WorkerFailed
from fewshift.storage.hub import DownloadNotAgreed
from fewshift.training.task import prepare_task

CPU = torch.device("cpu")


def workers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "LokyProcess" in " ".join(child.cmdline()) else []
    return set(found)


@pytest.fixture
def failures(monkeypatch):
    monkeypatch.setattr(gpu_workers, "_ONE_THREAD_ONLY", "cpu")
    heard, earlier = [], workers()
    gpu_workers.use("cpu", heard.append)
    yield heard
    gpu_workers.close()
    assert workers() <= earlier


def test_a_program_with_workers_keeps_its_own_tensors_off_apples_gpu():
    gpu_workers.use("mps", print)
    assert (devices.choose_device(), gpu_workers.device().type) == (CPU, "mps")
    gpu_workers.use("cuda:1", print)
    assert (str(devices.choose_device()), gpu_workers.device()) == ("cuda:1", None)


def test_the_cpu_finds_the_checkpoints_of_a_gpu_worker(shapes):
    request = shapes, ModelSpec("mcd"), EpisodeSettings()
    gpu_workers.use("mps", print)
    task = prepare_task(*request)
    gpu_workers.use("cpu", print)
    assert task.device == CPU
    assert task.key() == replace(task, device=torch.device("mps")).key()
    assert task.key() != prepare_task(*request).key()


def test_the_users_errors_arrive_whole_and_others_fail_the_worker():
    def refuse(context):
        raise DownloadNotAgreed(*context.agreed_downloads)

    process, context = Worker(), JobContext()
    context.agreed_downloads = {"a/b"}
    with pytest.raises(DownloadNotAgreed) as raised:
        process.run(refuse, context)
    assert (raised.value.repository, str(raised.value)) == ("a/b", str(DownloadNotAgreed("a/b")))
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args
    with pytest.raises(WorkerFailed, match="ZeroDivisionError"):
        process.run(lambda _: 1 / 0, context)
    process.kill()


def test_cancel_ends_a_worker_that_hangs(monkeypatch):
    monkeypatch.setattr(worker, "_SECONDS_TO_STOP", 0.1)
    earlier, context = workers(), JobContext(lambda event: context.cancel())
    with pytest.raises(Cancelled):
        Worker().run(lambda job: (job.note("begun"), time.sleep(600)), context)
    assert workers() <= earlier


def test_a_worker_ends_when_its_parent_is_killed():
    script = """
import os, time
from fewshift.jobs import JobContext
from fewshift.runtime.worker import Worker
def work(context):
    while True:
        context.note(os.getpid())
        time.sleep(0.05)
Worker().run(work, JobContext(lambda note: print(note.text, flush=True)))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_quitting_neither_waits_for_a_batch_nor_reports_a_failure(failures):
    earlier = workers()
    with ThreadPoolExecutor(1) as thread:
        batch = thread.submit(gpu_workers.compute, lambda _: time.sleep(600), CPU)
        while workers() <= earlier:
            time.sleep(0.01)
        gpu_workers.close()
        with pytest.raises(Cancelled):
            batch.result(30)
    assert not failures


def test_features_are_the_same_if_the_worker_dies_halfway(
    failures, shapes_folder, stand_in_hub, tmp_path, monkeypatch
):
    victim = gpu_workers.compute(lambda _: os.getpid(), CPU)
    assert victim != os.getpid()

    def kill(event):
        if isinstance(event, Progress) and event.stage == "Extracting features" and not failures:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(victim).kill()

    interrupted = fewshift.embed(shapes_folder, context=JobContext(kill))
    assert (failures, gpu_workers.device()) == (["its process has ended"], None)
    monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path))
    np.testing.assert_array_equal(interrupted.features, fewshift.embed(shapes_folder).features)


def test_a_training_is_cancelled_resumed_and_killed_and_still_gives_the_same_run(failures, shapes):
    options = {"method": "mcd", "settings": {"steps": 40}}
    earlier, notes = workers(), []

    def cancel(event):
        if isinstance(event, CurvePoint) and event.step == 3:
            context.cancel()

    def kill(event):
        if isinstance(event, Note):
            notes.append(event.text)
        if isinstance(event, CurvePoint):
            for process in workers() - earlier:
                process.kill()

    context = JobContext(cancel)
    with pytest.raises(Cancelled):
        fewshift.train(shapes, context=context, **options)
    assert (failures, workers() - earlier) == ([], set())
    run = fewshift.train(shapes, context=JobContext(kill), **options)
    assert failures == ["its process has ended"]
    after = notes[notes.index("The GPU stopped, so this training went on with the CPU.") :]
    assert any("resumes at step" in note for note in after)
    assert run.losses == fewshift.train(shapes, **options).losses
    assert len(fewshift.models.runs.list_runs()) == 2
