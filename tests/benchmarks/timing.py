"""What every contestant shares. It runs in the peers' environments, so it needs no library."""

import json
import statistics
import sys
import time

# It comes before the result, which libraries may surround with their own output.
MARK = "result:"


def seconds_per_call(function, repeats=5, at_least=0.15):
    """The median over several bursts of calls, after one call to warm up."""
    function()
    samples = []
    for _ in range(repeats):
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < at_least:
            function()
            calls += 1
        samples.append(elapsed / calls)
    return statistics.median(samples)


def serve(*cases):
    """Run the case that the command line names, with its JSON options, and print its result."""
    name, options = sys.argv[1:]
    (case,) = (each for each in cases if each.__name__ == name)
    print(MARK, case(**json.loads(options)))
