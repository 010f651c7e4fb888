import ray
from ray._private.ray_constants import DEFAULT_DASHBOARD_AGENT_LISTEN_PORT


def test_a_private_ray_leaves_the_agents_usual_port_to_others(private_ray):
    port = ray._private.worker._global_node.dashboard_agent_listen_port
    assert port > 0
    assert port != DEFAULT_DASHBOARD_AGENT_LISTEN_PORT
