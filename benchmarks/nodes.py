"""How the cost of `live --site` grows with the arrays that report through a broker."""

import json
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from tests.broker import broker
from tests.helpers import RTDOA, free_port
from tests.sites.geometry import grid_site
from tests.sites.nodes import Nodes

REPORTS = 200


def cpu_s(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def row(count, folder):
    """One talker for every three arrays, in the middle of a square of four."""
    site, port, rng = grid_site(count), free_port(), np.random.default_rng(0)
    squares = [s.at_m for s in site.stations if (s.at_m[:2] < site.stations[-1].at_m[:2]).all()]
    talkers_m = rng.permutation(squares)[: count // 3] + rng.uniform([1.5, 1.5, 0.3], [3, 3, 0.7], (count // 3, 3))
    site.save(path := folder / f"{count}.toml", "A benchmark's")
    command = [*RTDOA, "live", "--site", path, "--mqtt", str(port), "--json"]
    with (
        broker(folder, port),
        Nodes(site, port, talkers_m),
        subprocess.Popen(command, stdout=subprocess.PIPE) as process,
    ):
        list(islice(process.stdout, 80))
        began_s, used_s = time.monotonic(), cpu_s(process.pid)
        reports = list(map(json.loads, islice(process.stdout, REPORTS)))
        share = (cpu_s(process.pid) - used_s) / (time.monotonic() - began_s)
        process.terminate()
    places = [np.array([complex(p["x"], p["y"]) for p in report["positions"]]) for report in reports]
    near = [np.abs(each[:, None] - talkers_m[:, :2] @ [1, 1j]) < 0.5 for each in places]
    found, ghosts = np.mean([n.any(axis=0) for n in near]), np.mean(np.concatenate([~n.any(axis=1) for n in near]))
    return [count, len(talkers_m), 100 * share, f"{found:.1%}", f"{ghosts:.1%}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rows = [row(count, Path(temporary)) for count in (4, 8, 16, 32)]
    print_table("The whole command", ["Arrays", "Talkers", "% of a core", "Found", "Ghosts"], rows)
