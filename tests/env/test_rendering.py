import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pygame
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import predprey_env
from predprey_env.env.drawing import canvas
from predprey_env.env.drawing.picture import draw
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.palette import FLOOR, OBSTACLE, SURROUND, ZONE, seat_colour
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from tests.env.scenarios import SafeZone

PREY = (0, 114, 178)
# The picture's half-width, 350 pixels, holds the arena's and a margin of 0.16.
SCALE = 350 / 1.16
APART = [[-0.8, -0.8], [0.8, -0.8], [-0.8, 0.8], [0.0, 0.0]]
TOP, BOTTOM = np.s_[:40, :200], np.s_[660:]


def started(positions=APART, render_mode="rgb_array", **options):
    env = predprey_env.parallel_env(render_mode=render_mode, **options)
    env.reset(seed=0, options={"positions": positions})
    return env


def push_prey(env, action, steps=1):
    still = np.zeros_like(action)
    for _ in range(steps):
        rewards = env.step(dict.fromkeys(env.agents, still) | {"prey_0": action})[1]
    return rewards


def colour_at(picture, x, y):
    return tuple(picture[int(350 - SCALE * y), int(350 + SCALE * x)])


def where(picture, colour):
    """The middle of the arena's pixels of this colour, as (column, row)."""
    rows, columns = (picture[:660] == colour).all(axis=2).nonzero()
    return columns.mean() + 0.5, rows.mean() + 0.5


def has_flash(picture):
    red, green, blue = picture.astype(int).transpose(2, 0, 1)
    return bool(((red == 255) & (green > 215) & (green - blue > 30)).any())


@pytest.fixture
def dummy_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.display.quit()


def test_the_first_picture_shows_each_seat_in_its_own_colour():
    picture = started([*APART[:3], [0.5, 0.25]]).render()
    assert (picture.shape, picture.dtype) == ((700, 700, 3), np.uint8)
    assert picture.flags.c_contiguous
    assert tuple(picture[274, 500]) == PREY
    beside_the_numbers = [colour_at(picture, x + 0.05, y) for x, y in APART[:3]]
    assert beside_the_numbers == [(213, 94, 0), (230, 159, 0), (204, 121, 167)]
    assert (tuple(picture[350, 350]), tuple(picture[350, 10])) == (FLOOR, SURROUND)


@pytest.mark.parametrize(
    ("action", "shift"),
    [([1.0, 0.0], (1, 0)), ([0.0, 1.0], (0, -1)), (2, (1, 0)), (4, (0, -1))],
)
def test_x_is_right_and_y_is_up(action, shift):
    env = started(continuous_actions=isinstance(action, list))
    push_prey(env, action)
    assert where(env.render(), PREY) == pytest.approx(350 + 0.04 * SCALE * np.array(shift), abs=0.3)


def test_the_camera_stays_while_a_body_presses_into_the_wall():
    env = started(max_cycles=60)
    before = env.render()
    for _ in range(60):
        push_prey(env, [1.0, 0.0])
        assert colour_at(env.render(), *env.state()[12:14]) == PREY
    assert (env.render()[45:655, :300] == before[45:655, :300]).all()


def test_a_body_outside_the_picture_leaves_a_mark_at_the_edge():
    picture = started([*APART[:3], [1e6, 0.0]], wall_stiffness=0.0).render()
    assert where(picture, PREY) == pytest.approx((692, 350), abs=0.3)


def test_a_trail_lies_behind_a_body_until_the_next_episode():
    env = started()
    push_prey(env, [1.0, 0.0], steps=6)
    red, _, blue = colour_at(env.render(), 0.25, 0.0)
    assert red + 30 < blue < 255
    env.reset(options={"positions": APART})
    assert (env.render() == started().render()).all()


def test_a_hit_flashes_for_a_while_and_stays_in_the_score():
    env = started([[0.12, 0.0], *APART[1:]], contact_force=0.0)
    before = env.render()
    assert push_prey(env, [0.0, 0.0])["predator_0"] == 10
    hit = env.render()
    push_prey(env, [-1.0, 0.0], steps=4)
    later = env.render()
    assert [has_flash(picture) for picture in (before, hit, later)] == [False, True, False]
    assert colour_at(hit, 0, 0) == PREY
    for caption in TOP, BOTTOM:
        assert (hit[caption] != before[caption]).any()
        assert (hit[caption] == later[caption]).all()


def test_the_picture_does_not_depend_on_how_often_it_was_drawn():
    often, once = started(), started()
    for _ in range(5):
        often.render()[:] = 0
        for env in often, once:
            push_prey(env, [0.5, 1.0])
    assert (often.render() == once.render()).all()


def test_obstacles_are_drawn_to_scale():
    env = started(num_obstacles=1)
    env.reset(options={"positions": APART, "obstacles": [[0.5, 0.5]]})
    picture = env.render()
    assert [colour_at(picture, x, 0.5) for x in (0.5, 0.69, 0.71)] == [OBSTACLE, OBSTACLE, FLOOR]


def test_a_scenarios_disc_lies_on_the_floor_and_moves():
    class Quick(SafeZone):
        period = 1

    env, centres = started(scenario=Quick), set()
    for _ in range(3):
        seen = env.step(dict.fromkeys(env.agents, (0, 0)))[0]["prey_0"]
        x, y = seen[env.observation_slices("prey_0")["zone_offset"]]
        rows, columns = (env.render() == ZONE).all(axis=2).nonzero()
        edges = [columns.min(), columns.max() + 1, rows.min(), rows.max() + 1]
        expected = 350 + SCALE * np.array([x - 0.25, x + 0.25, -y - 0.25, -y + 0.25])
        assert edges == pytest.approx(expected, abs=1.5)
        centres.add(x)
    assert len(centres) > 1


def test_each_body_has_its_own_size_also_after_a_reset_changes_it():
    env = started(predator_radius=[0.05, 0.1, 0.07])
    for radii in [0.05, 0.1, 0.07], [0.1, 0.06, 0.08]:
        env.reset(options={"positions": APART, "predator_radius": radii})
        picture, scale = env.render(), 350 / 1.2  # The margin grows to twice the largest radius.
        for agent, (x, y), radius in zip(env.agents, APART, radii, strict=False):
            near = picture[int(350 - scale * y), int(350 + scale * x) - 40 :][:81]
            columns = (near == seat_colour(agent)).all(axis=1).nonzero()[0]
            assert np.ptp(columns) + 2 == pytest.approx(2 * scale * radius, abs=1.5)


@pytest.mark.parametrize(
    ("options", "visible"),
    [
        ({}, [0, 1, 2, 3, 4, 5, 6]),
        ({"nearest": 1}, [0, 2, 4, 5]),
        ({"nearest": 2}, [0, 1, 2, 3, 4, 5, 6]),
        ({"nearest": 1, "sensor_range": 0.35}, [0, 2, 4]),
    ],
)
def test_a_player_is_shown_what_the_seat_sees(options, visible):
    worlds = Worlds(Task(num_prey=2, num_obstacles=2, **options), 1)
    worlds.state[:, 0, 0] = [0, 0.2, -0.1, 0.5, 0.3, 0.4, -0.6]
    assert Scene(worlds, player=0).visible(1.0).tolist() == visible
    assert len(Scene(worlds).visible(1.0)) == 7


@settings(max_examples=25)
@given(
    predators=st.integers(1, 120),
    prey=st.integers(1, 12),
    obstacles=st.integers(0, 4),
    arena=st.sampled_from([1e-3, 0.3, 1.0, 7.0, 1e6]),
)
def test_the_last_prey_shows_on_any_task(predators, prey, obstacles, arena):
    env = predprey_env.parallel_env(
        render_mode="rgb_array", num_predators=predators, num_prey=prey, num_obstacles=obstacles,
        arena_size=arena,
    )  # fmt: skip
    env.reset(seed=predators)
    x, y = env.state()[4 * len(env.agents) - 4 :][:2] * 350 / (arena + max(0.16 * arena, 0.15))
    assert tuple(env.render()[int(350 - y), int(350 + x)]) == seat_colour(env.agents[-1])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_with_the_same_pictures(duplicate):
    env = started([[0.3, 0.0], *APART[1:]])
    push_prey(env, [1.0, 0.0], steps=7)
    env.render()
    twin = duplicate(env)
    for act in (lambda e: None, lambda e: push_prey(e, [0.0, 1.0]), lambda e: e.reset()):
        act(env), act(twin)
        assert (env.render() == twin.render()).all()


def test_between_steps_bodies_glide_and_the_hit_waits():
    worlds = Worlds(Task(contact_force=0.0), 1)
    worlds.state[:, :2, 0] = [[0.15, 0.0], *APART[1:]]
    scene = Scene(worlds)
    worlds.actions[3, 0] = 1
    worlds.advance()
    scene.follow(worlds)
    halfway = draw(scene, progress=0.5)
    assert where(halfway, PREY) == pytest.approx((350 + 0.02 * SCALE, 350), abs=0.3)
    assert (scene.score(0.5).tolist(), has_flash(halfway)) == ([0, 0, 0, 0], False)
    assert (scene.score(1.0).tolist(), has_flash(draw(scene))) == ([1, 0, 0, 1], True)


@settings(max_examples=30)
@given(st.floats(15, 25), st.floats(15, 25), st.floats(3, 12))
def test_a_disc_has_its_area_and_centre_to_a_fraction_of_a_pixel(x, y, radius):
    pixels = np.zeros((40, 40, 3), np.uint8)
    canvas.discs(pixels, (x, y), radius, (255, 255, 255))
    cover, middles = pixels[..., 0] / 255, np.arange(40) + 0.5
    assert cover.sum() == pytest.approx(np.pi * radius**2, rel=0.02)
    centre = np.array([cover.sum(axis=0), cover.sum(axis=1)]) @ middles / cover.sum()
    assert centre == pytest.approx([x, y], abs=0.03)


@pytest.mark.parametrize("centre", [(-3, -3), (22, 22), (10, 21), (1e9, -1e9)])
def test_nothing_is_painted_outside_the_array(centre):
    whole = np.zeros((60, 20, 3), np.uint8)
    canvas.discs(whole[20:40], centre, 8, PREY)
    canvas.write(whole[20:40], "W8", *centre, 20, PREY, align=0.5)
    assert not whole[:20].any() and not whole[40:].any()


def test_the_window_shows_the_same_picture_and_survives_pickling(dummy_display):
    shown, drawn = started(render_mode="human"), started()
    push_prey(shown, [1.0, 0.0])
    twin = pickle.loads(pickle.dumps(shown))
    shown.close()
    assert pygame.display.get_surface() is None
    push_prey(twin, [1.0, 0.0])
    push_prey(drawn, [1.0, 0.0], steps=2)
    assert twin.render() is None
    window = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert (window == drawn.render()).all()


def test_the_env_runs_on_after_its_window_is_closed(dummy_display):
    env = started(render_mode="human")
    pygame.event.post(pygame.Event(pygame.QUIT))
    push_prey(env, [1.0, 0.0], steps=2)
    assert pygame.display.get_surface() is None
    assert env.state()[12] == pytest.approx(0.11)


def test_without_a_display_only_the_window_loads_pygame_and_it_warns():
    script = """
import sys, predprey_env
def run(mode):
    env = predprey_env.parallel_env(render_mode=mode)
    env.reset()
    env.step(dict.fromkeys(env.agents, [0, 0]))
    if mode:
        env.render()
    print([name for name in ("PIL", "pygame", "torch", "ray") if name in sys.modules])
run(None), run("rgb_array"), run("human")
"""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    done = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["[]", "['PIL']", "['PIL', 'pygame']"]
    if sys.platform == "linux":
        assert "there is no display" in done.stderr
