from predprey_env import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import count_hits, episode_table


def table_of(*places):
    """Two episodes in which predator_1 stands at these x. The prey is at 0 in the first only."""
    task = Task(num_predators=2, contact_force=0)
    worlds = Worlds(task, 2)
    worlds.state[0, 1], worlds.state[2, 1, 1] = 0.8, -0.8

    def steps():
        yield 0
        for step, x in enumerate(places, start=1):
            worlds.state[1, 0] = x
            worlds.advance()
            yield step

    return episode_table(task, [count_hits(worlds, steps())], [4, 5])


def test_three_steps_in_touch_are_three_hits_and_one_contact():
    assert table_of(0.5, 0.1, 0.1, 0.1, 0.5).to_csv(index=False).splitlines() == [
        "episode,hits,contacts,hits_predator_0,hits_predator_1,hits_prey_0,first_hit_step,steps",
        "4,3,1,0,3,3,2,5",
        "5,0,0,0,0,0,,5",
    ]


def test_touching_again_is_a_new_contact():
    first = table_of(0.1, 0.5, 0.1, 0.1).iloc[0]
    assert (first.hits, first.contacts, first.first_hit_step) == (3, 2, 1)
