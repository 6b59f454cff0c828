"""A million rows: the time and the peak memory of `featloom apply`, and of reading a whole table, beside pandas.

The rows are those of the public Kickstarter table, repeated with their words shuffled so that the texts differ. The
model is the Miner's. Each line is a process of its own, start-up included.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import featloom
from featloom.tools.tables.writing import TableWriter

SIZES = (100_000, 1_000_000)
COPY = """
import sys
from featloom.interface.applying import CHUNK_ROWS
from featloom.tools.tables.reading import read_chunks
from featloom.tools.tables.writing import TableWriter

with TableWriter(sys.argv[2]) as writer:
    for frame in read_chunks(sys.argv[1], rows=CHUNK_ROWS):
        writer.write(frame)
"""
PANDAS_COPY = """
import sys
import pandas as pd

for number, frame in enumerate(pd.read_csv(sys.argv[1], chunksize=10_000)):
    frame.to_csv(sys.argv[2], mode="a" if number else "w", header=not number, index=False)
"""
PANDAS_READ = "import sys, pandas; pandas.read_csv(sys.argv[1])"
READ = "import sys; from featloom.tools.tables.reading import read_table; read_table(sys.argv[1])"
PREPARE = "import sys, featloom; featloom.estimate(sys.argv[1], ['name', 'blurb'], 'success')"
# A child starts with its parent's peak memory as its own, so a small process stands between them.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def write_rows(table, rows, path):
    draws = np.random.default_rng(0)
    with TableWriter(path) as writer:
        for _ in range(rows // 50_000):
            part = table.sample(50_000, replace=True, random_state=draws)
            words = [text.split() for text in part["blurb"].fillna("")]
            for each in words:
                draws.shuffle(each)
            writer.write(part.assign(blurb=[" ".join(each) for each in words]))


def measure(*command):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, sys.executable, *command], check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - started, *map(float, done.stdout.split())


def main():
    if "FEATLOOM_DATA" not in os.environ:
        print("Skipped: FEATLOOM_DATA does not name the folder of public tables.")
        return
    table = pd.read_parquet(Path(os.environ["FEATLOOM_DATA"]) / "kickstarter_80k.parquet")
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        run, new, out = (Path(folder) / name for name in ("run", "new.csv", "out.csv"))
        settings = featloom.Settings(iterations=3, n_jobs=1, report=False)
        training = table.sample(20_000, random_state=0)
        found = featloom.discover(
            training, ["name", "blurb"], "success", settings=settings, run_dir=run, progress=False
        )
        apply = ["-m", "featloom", "apply", run, new, "--out", out, "--overwrite", "--quiet", "--set"]
        for rows in SIZES:
            write_rows(table, rows, new)
            ways = {
                "pandas, copy in chunks": ["-c", PANDAS_COPY, new, out],
                "featloom, copy in chunks": ["-c", COPY, new, out],
                "apply, one process": [*apply, "n_jobs=1"],
                f"apply, {os.cpu_count()} workers": [*apply, "n_jobs=-1"],
                "pandas, read whole": ["-c", PANDAS_READ, new],
                "featloom, read whole": ["-c", READ, new],
                "featloom, read, type and split": ["-c", PREPARE, new],
            }
            for way, command in ways.items():
                seconds, cpu, megabytes = measure(*command)
                assert out not in command or len(pd.read_csv(out, usecols=[0])) == rows
                lines.append([rows, new.stat().st_size / 2**20, way, seconds, cpu, round(rows / seconds), megabytes])
    print(f"{__doc__}\n{len(found.features)} features. The peak is that of the largest process.\n")
    headers = ["Rows", "File MB", "Way", "Seconds", "CPU seconds", "Rows a second", "Peak MB"]
    print(tabulate(lines, headers, floatfmt=["", ".0f", "", ".1f", ".1f", "", ".0f"], intfmt=","))


if __name__ == "__main__":
    main()
