import os
from concurrent.futures import ThreadPoolExecutor

from fewshift.jobs import JobContext
from fewshift.runtime.second_process import SecondProcess


def test_the_context_and_not_the_thread_decides_where_work_runs():
    with SecondProcess() as process, ThreadPoolExecutor(1) as thread:
        assert thread.submit(process.run, os.getpid, JobContext()).result() == os.getpid()
        assert process.run(os.getpid, JobContext(serves_window=True).part()) != os.getpid()
