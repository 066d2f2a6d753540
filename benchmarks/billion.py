"""The exact best F1 of more rows than fit in memory, on two local Dask workers.

Usage: python benchmarks/billion.py [rows, 1e9 by default]
"""

import resource
import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from skthreshold import find_threshold

BLOCK_ROWS = 2_000_000
WORKER_MIB = 768


def peak_mib():
    """Return the most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def lazy_rows(rows):
    """Return labels and scores, which each pass over them draws again, the same."""
    rng = da.random.default_rng(0)
    y = (rng.random(rows, chunks=BLOCK_ROWS) < 0.05).astype(np.int8)
    return y, rng.standard_normal(rows, chunks=BLOCK_ROWS) + 2 * y


def main(rows):
    y, scores = lazy_rows(rows)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=WORKER_MIB * 2**20,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        start = time.perf_counter()
        result = find_threshold(y, scores, "f1", verbose=1)
        seconds = time.perf_counter() - start
        peaks = client.run(peak_mib).values()
    print(f"{rows:,} rows, {(y.nbytes + scores.nbytes) / 2**20:,.0f} MiB")
    print(f"time: {seconds:.1f} s, drawing the rows included")
    print(result)
    workers = " and ".join(f"{peak:.0f}" for peak in peaks)
    print(f"peak memory of the workers: {workers} MiB, limit {WORKER_MIB} MiB each")
    print(f"peak memory of the client with the scheduler: {peak_mib():.0f} MiB")


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 10**9)
