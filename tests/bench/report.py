"""The benchmark's tables, and its verdict on each target."""

import math
from collections.abc import Iterator
from statistics import median

from setups import OWN_ACCOUNT
from workloads import DISTURBANCE, ELAPSED, MEMORY, START_UP, TAIL, THROUGHPUT, Figures

# For each setup, the figures of each round.
Results = dict[str, list[Figures]]
Verdict = tuple[str, bool]

OURS, PEER, BARE = "jvmpulse", "async-profiler", "bare"
MOST_OF_PEERS_COST = 0.75
MOST_START_UP = 1.15
MOST_ACCOUNT_ERROR = 1.5
MOST_PERCENT_FOR_IDLE_THREADS = 1.0


def interval(values: list[float]) -> list[float]:
    """The values within the median's 95% confidence interval. Under six values, all of them."""
    ordered, count = sorted(values), len(values)
    left_out = 0
    while sum(math.comb(count, k) for k in range(left_out + 2)) <= 0.025 * 2**count:
        left_out += 1
    return ordered[left_out : count - left_out]


def median_and_range(values: list[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def column(results: Results, setup: str, figure: str) -> list[float]:
    return [figures[figure] for figures in results.get(setup, []) if figure in figures]


def pairs(results: Results, setup: str, other: str, figure: str) -> list[tuple[float, float]]:
    both = column(results, setup, figure), column(results, other, figure)
    return list(zip(*both, strict=True)) if all(both) and setup != other else []


def changes(results: Results, setup: str, other: str, figure: str) -> list[float]:
    return [value / base - 1 for value, base in pairs(results, setup, other, figure)]


def added(results: Results, setup: str, figure: str) -> list[float]:
    return [value - base for value, base in pairs(results, setup, BARE, figure)]


def print_tables(results: Results) -> None:
    """Times are compared as ratios, and shares and memory as differences."""
    for figure in dict.fromkeys(name for rounds in results.values() for name in rounds[0]):
        print(f"\n{figure}\n{'':22}{'median (range)':<34}against {BARE} (95% interval)")
        is_amount = figure == MEMORY or "%" in figure
        for setup in filter(lambda setup: column(results, setup, figure), results):
            values = median_and_range(column(results, setup, figure), ".2f")
            against = (
                added(results, setup, figure)
                if is_amount
                else changes(results, setup, BARE, figure)
            )
            form = "+.2f" if is_amount else "+.1%"
            change = median_and_range(interval(against), form) if against else ""
            print(f"  {setup:<20}{values:<34}{change}".rstrip(), flush=True)


def judge_cost(results: Results) -> Iterator[Verdict]:
    for name, figure in (("CPU", DISTURBANCE), ("memory", MEMORY)):
        share = median(added(results, OURS, figure)) / median(added(results, PEER, figure))
        yield f"adds {share:.2f} of the {name} that {PEER} adds", share <= MOST_OF_PEERS_COST


def judge_account(results: Results) -> Verdict:
    ratio = median(column(results, OURS, OWN_ACCOUNT)) / median(added(results, OURS, DISTURBANCE))
    met = 1 / MOST_ACCOUNT_ERROR <= ratio <= MOST_ACCOUNT_ERROR
    return f"reports {ratio:.2f} of the CPU that it adds", met


def judge_speed(results: Results) -> Iterator[Verdict]:
    for figure, worse in ((ELAPSED, 1), (TAIL, 1), (THROUGHPUT, -1)):
        if against := interval(changes(results, OURS, PEER, figure)):
            met = not all(worse * change > 0 for change in against)
            yield f"{figure} against {PEER}: {median_and_range(against, '+.1%')}", met


def judge(workload: str, everything: dict[str, Results]) -> Iterator[Verdict]:
    results = everything[workload]
    if workload == "idle-200":
        yield from judge_cost(results)
    if workload == "idle-2000" and "idle-200" in everything:
        many, few = (
            median(added(each, OURS, DISTURBANCE)) for each in (results, everything["idle-200"])
        )
        met = many - few < MOST_PERCENT_FOR_IDLE_THREADS
        yield f"adds {many - few:.2f}% of a core more than with 200 idle threads", met
    if column(results, OURS, OWN_ACCOUNT):
        yield judge_account(results)
    if slower := changes(results, OURS, BARE, START_UP):
        ratio = 1 + median(slower)
        yield f"reaches main in {ratio:.2f} of the bare JVM's time", ratio <= MOST_START_UP
    yield from judge_speed(results)


def print_verdicts(everything: dict[str, Results]) -> bool:
    """Tells whether all targets are met. A workload is judged if it ran beside the peer."""
    all_met = True
    print()
    for workload, results in everything.items():
        for text, met in judge(workload, everything) if {OURS, PEER} <= results.keys() else ():
            print(f"{'met' if met else 'MISSED':<8}{workload}: {text}")
            all_met &= met
    return all_met
