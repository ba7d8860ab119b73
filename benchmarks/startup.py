"""How long `toolvitals up` takes until it answers, on a new data folder and on a used one."""

import tempfile
import time

import psutil

from benchmarks.figures import verdict
from tests.runners.traffic import runs
from tests.servers import up


def main():
    with tempfile.TemporaryDirectory() as folder:
        for label in ("a new folder", "a folder with 20,000 calls"):
            started = time.monotonic()
            with up(folder) as server:
                assert server.get("/healthz").status == 200
                seconds = time.monotonic() - started
                cpu = sum(psutil.Process(server.process.pid).cpu_times()[:2])
                figure = f"{seconds:.1f} s, {cpu:.1f} s of CPU (load average {psutil.getloadavg()[0]:.1f})"
                verdict(f"up is ready on {label}", figure, "5 s", seconds <= 5)
                server.send(runs("support", 20_000))
                server.report()


if __name__ == "__main__":
    main()
