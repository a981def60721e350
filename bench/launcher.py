"""Run a command and record what it used: launcher.py RECORD CORES COMMAND...

On Linux a child's peak memory starts at its parent's, so this launcher imports almost nothing.
"""

import json
import os
import sys
import time

if __name__ == "__main__":
    record, cores, *command = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    start_time = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall, cpu = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    with open(record, "w") as file:
        json.dump({"wall": wall, "cpu": cpu, "peak_mb": usage.ru_maxrss * 1024 / 1e6}, file)
    sys.exit(os.waitstatus_to_exitcode(status))
