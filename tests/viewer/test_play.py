import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pygame
import pytest
from pygame import K_DOWN, K_ESCAPE, K_LEFT, K_RIGHT, K_SPACE, K_UP, K_a, K_d, K_s, K_w

import predprey_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.env.palette import seat_colour
from predprey_env.policies.model import load_model
from predprey_env.viewer.play import play
from tests.env.scenarios import Whispers
from tests.viewer.puppet import Puppeteer, press, release, screenshot

STILL = "still,still,still"
START = {0: [press(K_SPACE)]}
QUICK = {"speed": 100, "size": 232}  # At this size, the arena's half-width is 100 pixels.
DIAGONAL = 0.5**0.5


def click(x, y, button=1):
    return pygame.Event(pygame.MOUSEBUTTONDOWN, pos=(x, y), button=button)


def pushes(script, steps=1, continuous=True):
    """The person's pushes on predator_0, worked back from its path. Nothing else moves it."""
    prey = Puppeteer(script, action=(0.0, 0.0) if continuous else 0)
    play(
        "predator_0", STILL, prey, steps=steps + 1, episodes=1, continuous_actions=continuous,
        damping=1.0, contact_force=0.0, wall_stiffness=0.0, **QUICK,
    )  # fmt: skip
    return np.diff(prey.path_of_first_predator(), axis=0) / 0.03


def first_position():
    env = predprey_env.parallel_env()
    env.reset(seed=0)
    return env.state()[:2]


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize(
    ("keys", "push"),
    [((K_LEFT, K_a), (-1, 0)), ((K_RIGHT, K_d), (1, 0)), ((K_UP, K_w), (0, 1)),
     ((K_DOWN, K_s), (0, -1))],
)  # fmt: skip
def test_a_key_pushes_while_it_is_held(keys, push, continuous):
    arrow, letter = keys
    script = {0: [press(arrow)], 2: [release(arrow)], 3: [press(letter), release(letter)]}
    expected = np.array([push, push, (0, 0), push, (0, 0)])
    assert pushes(script, 5, continuous) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "continuous", "push"),
    [
        ((K_UP, K_RIGHT), True, (DIAGONAL, DIAGONAL)),
        ((K_UP, K_w, K_RIGHT), True, (DIAGONAL, DIAGONAL)),
        ((K_LEFT, K_RIGHT), True, (0, 0)),
        ((K_UP, K_RIGHT), False, (1, 0)),
        ((K_RIGHT, K_UP), False, (0, 1)),
    ],
)
def test_several_keys_at_once(keys, continuous, push):
    assert pushes({0: map(press, keys)}, 1, continuous)[0] == pytest.approx(push, abs=1e-4)


@pytest.mark.parametrize(
    ("offset", "continuous", "push"),
    [
        ((0.3, 0.4), True, (0.6, 0.8)),
        ((-0.1, 0.0), True, (-0.5, 0)),
        ((0.3, -0.4), False, (0, -1)),
        ((0.05, 0.0), False, (0, 0)),
    ],
)
def test_the_mouse_pulls_towards_the_pointer(offset, continuous, push):
    x, y = first_position() + offset
    let_go = pygame.Event(pygame.MOUSEBUTTONUP, pos=(0, 0), button=1)
    script = {0: [click(116 + 100 * x, 116 - 100 * y)], 1: [let_go, click(0, 0, button=3)]}
    assert pushes(script, 2, continuous) == pytest.approx(np.array([push, (0, 0)]), abs=1e-4)


def test_the_pointer_is_followed_in_a_resized_window():
    x, y = first_position()
    drag = pygame.Event(pygame.MOUSEMOTION, pos=(400 + 200 * x, 232 - 200 * (y + 0.1)))
    script = {0: [lambda: pygame.display.set_mode((800, 464)), click(0, 0), drag]}
    assert pushes(script)[0] == pytest.approx((0, 0.5), abs=1e-4)


def test_in_a_scenario_a_person_pushes_and_leaves_the_added_numbers_at_zero():
    actions = []

    class Overheard(Whispers):
        def act(self, world):
            actions.append([*world.predators.push[0, 1], *world.predators.action["message"][0, 1]])

    prey = Puppeteer({0: [press(K_UP)]})
    play("predator_1", ["random"] * 3, prey, steps=2, episodes=1, scenario=Overheard, **QUICK)
    assert actions == [[0, 1, 0]] * 2


def test_a_person_who_does_nothing_gets_the_table_of_a_still_prey():
    trial = {"steps": 30, "episodes": 2, "seed": 4}
    team = ["chaser", "interceptor", Puppeteer(START)]
    table = play("prey_0", team, "evader", out="deep/me.csv", **trial, **QUICK)
    expected = predprey_env.evaluate("chaser,interceptor,still", "still", **trial)
    assert expected["hits"].min() > 0
    assert Path("deep/me.csv").read_text() == expected.to_csv(index=False)
    assert table.equals(expected)
    assert table.attrs["path"] == Path("deep/me.csv")


def test_a_person_on_any_seat_can_play_beside_the_partner():
    table = play("predator_1", "partner", Puppeteer(START), steps=40, episodes=1, **QUICK)
    team = "partner:predator_0,still,partner:predator_2"
    assert table.equals(predprey_env.evaluate(team, "still", 1, 40))
    assert table["hits"].item() > 0


def test_the_policy_that_is_replaced_need_not_fit():
    table = play("predator_1", "still,evader,still", Puppeteer(START), steps=2, **QUICK)
    assert table["steps"].tolist() == [2, 2, 2]


@pytest.mark.parametrize("how", ["escape", "close", "ctrl-c"])
def test_each_episode_is_saved_and_so_is_the_one_cut_short(how, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    leave = {
        "escape": press(K_ESCAPE),
        "close": pygame.Event(pygame.QUIT),
        "ctrl-c": lambda: monkeypatch.setattr(time, "sleep", interrupt),
    }[how]
    saved = []

    def read():
        saved.append([row.split(",")[-1] for row in Path("play_1.csv").read_text().split()])

    play("predator_0", STILL, Puppeteer(START, START | {1: [read], 3: [leave]}), steps=5, **QUICK)
    read()
    assert saved == [["steps", "5"], ["steps", "5", "3"]]


def test_an_episode_waits_for_the_person(monkeypatch):
    waits = []

    def wait(seconds):
        waits.append(seconds)
        if len(waits) == 20:
            pygame.event.post(press(K_ESCAPE))

    monkeypatch.setattr(time, "sleep", wait)
    table = play("predator_0", STILL, "still", **QUICK)
    assert (len(waits), len(table), table.attrs["path"]) == (20, 0, None)
    assert not list(Path().iterdir())


def test_earlier_play_is_never_overwritten():
    Path("play_1.csv").write_text("first")
    table = play("predator_0", STILL, Puppeteer(START), steps=1, episodes=1, **QUICK)
    assert table.attrs["path"] == Path("play_2.csv")
    play("predator_0", STILL, Puppeteer({0: [press(K_ESCAPE)]}), out="play_1.csv", **QUICK)
    assert Path("play_1.csv").read_text() == "first"


@pytest.mark.parametrize("out", ["folder", "file/me.csv", "x" * 300])
def test_an_unwritable_file_is_refused_before_play(out):
    Path("folder").mkdir()
    Path("file").touch()
    with pytest.raises((InputError, RunError), match=f"cannot write {out}"):
        play("predator_0", STILL, Puppeteer({0: [lambda: pytest.fail("play began")]}), out=out)


def test_an_unknown_seat_is_refused():
    with pytest.raises(InputError, match="unknown seat 'prey'; did you mean 'prey_0'"):
        play("prey", STILL, "still")


@pytest.mark.parametrize("out", [None, "new/folder/me.csv", "empty.csv"])
def test_no_display_is_an_error_that_leaves_the_folder_as_it_was(no_display, out):
    Path("empty.csv").touch()
    with pytest.raises(RunError, match="no display"):
        play("predator_0", STILL, "still", out=out)
    assert list(Path().iterdir()) == [Path("empty.csv")]


def test_the_table_goes_through_a_link_and_once_into_a_pipe():
    Path("link.csv").symlink_to("real.csv")
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        piped = pool.submit(Path("pipe").read_text)
        for out in "pipe", "link.csv":
            table = play("predator_0", STILL, Puppeteer(START), steps=1, out=out, **QUICK)
    assert Path("link.csv").is_symlink()
    assert piped.result() == Path("real.csv").read_text() == table.to_csv(index=False)


@pytest.mark.parametrize(("sensor_range", "is_seen"), [(None, True), (3.0, True), (0.1, False)])
def test_a_person_sees_only_what_their_seat_senses(sensor_range, is_seen):
    pictures = []
    prey = Puppeteer(START | {2: [lambda: pictures.append(screenshot())]})
    play("predator_0", STILL, prey, steps=2, episodes=1, sensor_range=sensor_range, **QUICK)
    arena = pictures[0][16:216]
    assert (arena == seat_colour("predator_0")).all(axis=2).any()
    assert (arena == seat_colour("prey_0")).all(axis=2).any() == is_seen


@pytest.mark.parametrize("seat", ["predator_0", "prey_0"])
def test_the_table_never_replaces_a_model_even_the_one_that_is_not_played(seat):
    load_model("model_1").save("m.safetensors")
    with pytest.raises(InputError, match="it is an input"):
        play(seat, STILL, "m.safetensors", out="m.safetensors")


def test_any_seat_of_a_team_that_fills_a_larger_task():
    table = play("predator_4", "chaser", Puppeteer(START), num_predators=5, steps=1, **QUICK)
    assert "hits_predator_4" in table
