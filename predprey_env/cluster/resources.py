"""What a Ray's nodes can give, and how much of it a task should ask for."""

from collections.abc import Mapping, Sequence

import ray
from ray._private.state import state as cluster_state

from predprey_env.base.errors import RunError

# What each of several processes needs, under Ray's names: CPU, GPU and memory.
Bundles = Sequence[Mapping[str, float]]


def _live_nodes() -> list[dict[str, float]]:
    return [dict(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def _possible_nodes(most_per_group: int) -> list[dict[str, float]]:
    """The live nodes, and those that an autoscaler may add."""
    nodes, autoscaler = _live_nodes(), cluster_state.get_cluster_config()
    for group in autoscaler.node_group_configs if autoscaler else ():
        count = most_per_group if group.max_count < 0 else min(group.max_count, most_per_group)
        nodes += [dict(group.resources) for _ in range(count)]
    return nodes


def _fits(bundle: Mapping[str, float], node: Mapping[str, float]) -> bool:
    return all(node.get(kind, 0) >= amount for kind, amount in bundle.items())


def threads_each(jobs: int, other_cpus: int, most: int) -> int:
    """Threads for each of several jobs, so that together they fill the nodes and no more."""
    nodes = [int(node.get("CPU", 0)) for node in _live_nodes()]
    fitting = (n for n in range(most, 1, -1) if sum(c // (n + other_cpus) for c in nodes) >= jobs)
    return next(fitting, 1)


def with_memory(bundle: Mapping[str, float], size: float) -> dict[str, float]:
    """The bundle with `size` bytes reserved, or else all that the roomiest node offers.

    Ray offers less than a node has, so a task that asks for more may still fit when it runs alone.
    """
    offers = [node.get("memory", 0) for node in _possible_nodes(1) if _fits(bundle, node)]
    return {**bundle, "memory": min(size, max(offers, default=0))}


def require_resources(bundles: Bundles, purpose: str) -> None:
    """Refuse, rather than wait for ever, if the cluster cannot hold these processes at once."""
    nodes = _possible_nodes(len(bundles))
    offered = "; ".join(f"{n.get('CPU', 0):g} CPU, {n.get('GPU', 0):g} GPU" for n in nodes)
    for bundle in sorted(bundles, key=lambda b: (b.get("GPU", 0), b.get("CPU", 0)), reverse=True):
        node = next((each for each in nodes if _fits(bundle, each)), None)
        if node is None:
            cpus, gpus = (sum(each.get(kind, 0) for each in bundles) for kind in ("CPU", "GPU"))
            raise RunError(
                f"{purpose} needs {cpus:g} CPU and {gpus:g} GPU in {len(bundles)} process(es), "
                f"more than this Ray's nodes can ever give ({offered})"
            )
        node.update({kind: node.get(kind, 0) - amount for kind, amount in bundle.items()})
