import base64
import time
from pathlib import Path

import numpy as np
import pygame
import pytest
from pandas.testing import assert_frame_equal
from PIL import Image, ImageSequence

import predprey_env
from predprey_env.base import errors
from predprey_env.base.errors import InputError, MissingExtraError, RunError
from predprey_env.env.drawing.window import Window
from predprey_env.env.palette import ZONE
from predprey_env.viewer.watch import watch
from tests.env.scenarios import SafeZone, Whispers
from tests.viewer.puppet import Puppeteer, press

TEAM = "chaser,random,steering_interceptor"
STILL = "still,still,still"


def frames_of(path):
    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        frames = ImageSequence.Iterator(gif)
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in frames]


@pytest.fixture
def shown(monkeypatch):
    """The step, progress and notice of each frame drawn, by a clock that only sleep moves."""
    frames, now, show = [], [1000.0], Window.show

    def sleep(seconds):
        now[0] += seconds

    def record(window, scene, progress, notice):
        frames.append((scene.step, progress, notice, now[0] - 1000))
        show(window, scene, progress, notice)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(Window, "show", record)
    return frames


@pytest.mark.parametrize("gif", [None, "chase.gif"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"terminate_on_capture": True, "num_obstacles": 1},
        {"scenario": Whispers, "observation_noise": 0.01},
    ],
)
def test_the_episodes_are_those_of_evaluate(gif, options):
    trial = {"episodes": 3, "steps": 40, "seed": 5, **options}
    table = watch(TEAM, "random", gif=gif, size=200, speed=100, **trial)
    assert table["hits"].sum() > 0
    assert_frame_equal(table, predprey_env.evaluate(TEAM, "random", **trial))


def test_the_gif_shows_what_the_env_draws(no_display):
    watch(STILL, lambda seen: [[1.0, 0.5]], steps=4, seed=3, gif=Path("new/a.gif"), size=700)
    frames = frames_of("new/a.gif")
    assert [duration for _, duration in frames] == [50] * 8 + [800]
    env = predprey_env.parallel_env(render_mode="rgb_array", max_cycles=4)
    env.reset(seed=3)
    for frame, _ in frames[::2]:
        # The captions below the arena differ: they name policies here, and agents there.
        wrong = np.abs(frame[:660].astype(int) - env.render()[:660]).max(axis=2) > 40
        assert wrong.sum() < 20
        if env.agents:
            env.step(dict.fromkeys(env.agents, (0, 0)) | {"prey_0": (1.0, 0.5)})
    assert (frames[1][0][60:660] != frames[0][0][60:660]).any()
    assert [path.name for path in Path("new").iterdir()] == ["a.gif"]


def test_a_gif_keeps_the_colour_of_a_scenarios_disc():
    watch(STILL, "still", steps=1, size=200, gif="a.gif", scenario=SafeZone)
    area = (frames_of("a.gif")[0][0] == ZONE).all(axis=2).sum()
    assert area == pytest.approx(np.pi * (0.25 * 100 / 1.16) ** 2, rel=0.15)


@pytest.mark.parametrize(("speed", "moving"), [(0.5, 24), (1, 12), (3, 4), (100, 1)])
def test_speed_sets_how_many_frames_a_step_gets(speed, moving):
    watch(TEAM, "evader", steps=6, episodes=2, gif="a.gif", size=200, speed=speed)
    assert [duration for _, duration in frames_of("a.gif")] == 2 * ([50] * moving + [800])


def test_a_failure_leaves_the_old_gif():
    Path("a.gif").write_text("old")
    with pytest.raises(ZeroDivisionError):
        watch(STILL, Puppeteer({3: [lambda: 1 / 0]}), gif="a.gif")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.gif", "old")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 10_000}, "would last 1,001 s, and the limit is 1,000 s"),
        ({"episodes": 10**9}, "the limit is 1,000 s"),
        ({"steps": 10_000, "gif": "new/folder/a.gif"}, "the limit is 1,000 s"),
        ({"inline": True}, "needs a notebook"),
        ({"gif": "a.mp4"}, "ends in .gif"),
        ({"size": 199}, "size: should be greater than or equal to 200"),
        ({"size": 2001}, "size: should be less than or equal to 2000"),
        ({"speed": 0}, "speed: should be greater"),
        ({"steps": 0}, "steps: should be greater"),
        ({"max_cycles": 5}, "not max_cycles"),
        ({"num_obstacle": 5}, "did you mean 'num_obstacles'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        watch(TEAM, "evader", **{"gif": "a.gif", **options})
    assert not list(Path().iterdir())


def test_no_display_is_an_error_that_points_to_the_gif(no_display):
    with pytest.raises(RunError, match=r"no display.*--gif"):
        watch(TEAM, "evader")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"\.\[render\]"):
        watch(TEAM, "evader")


def test_a_step_takes_six_frames_and_a_tenth_of_a_second_however_slow_the_policy(shown):
    watch(STILL, Puppeteer({2: [lambda: time.sleep(0.05)]}), steps=3, size=200)
    by_step = [[frame for frame in shown if frame[0] == step] for step in range(4)]
    assert [frame[1] for frame in by_step[1]] == pytest.approx(np.arange(1, 7) / 6)
    assert [frame[1] for frame in by_step[2]] == pytest.approx(np.arange(1, 4) / 3)
    assert by_step[3][0][3] == pytest.approx(0.2)


def test_space_pauses_until_it_is_pressed_again(shown, monkeypatch):
    show = Window.show

    def resume_later(*arguments):
        show(*arguments)
        if len(shown) == 40:
            pygame.event.post(press(pygame.K_SPACE))

    monkeypatch.setattr(Window, "show", resume_later)
    table = watch(STILL, Puppeteer({1: [press(pygame.K_SPACE)]}), steps=3, size=200)
    assert {(step, notice[0]) for step, _, notice, _ in shown[1:40]} == {(1, "Paused")}
    assert table["steps"].tolist() == [3]


@pytest.mark.parametrize("event", [press(pygame.K_ESCAPE), pygame.Event(pygame.QUIT)])
def test_quitting_closes_the_window_and_returns_what_was_shown(event):
    table = watch(STILL, Puppeteer({}, {2: [event]}), steps=5, episodes=10**9, speed=100)
    assert table["steps"].tolist() == [5, 2]
    assert pygame.display.get_surface() is None


def test_a_gif_goes_through_a_link_and_to_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("link.gif").symlink_to("real.gif")
    for name in "link.gif", "~/a.gif":
        watch(STILL, "still", steps=1, size=200, gif=name)
    assert Path("link.gif").is_symlink()
    assert len(frames_of("real.gif")) == len(frames_of("home/a.gif")) == 3


def test_a_gif_never_replaces_an_input():
    Path("mine.py").write_text("def prey(seen):\n    return seen[:, :2]\n")
    Path("a.gif").symlink_to("mine.py")
    with pytest.raises(InputError, match="it is an input"):
        watch(STILL, "mine.py:prey", gif="a.gif")


@pytest.mark.slow
def test_a_notebook_shows_the_episode_below_the_cell():
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()

    def pictures_from(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
        shown = [each["content"]["data"] for each in messages if each["msg_type"] == "display_data"]
        return [base64.b64decode(data["image/gif"]) for data in shown]

    try:
        pictures_from("from predprey_env.viewer.watch import watch")
        (inline,) = pictures_from("assert len(watch(steps=4, size=200)) == 1")
        assert not list(Path().iterdir())
        assert pictures_from("watch(steps=4, size=200, gif='both.gif')") == [inline]
        assert pictures_from("watch(steps=4, size=200, gif='file.gif', inline=False)") == []
        assert pictures_from("watch(steps=4, speed=100, inline=False)") == []
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert Path("both.gif").read_bytes() == Path("file.gif").read_bytes() == inline
    assert len(frames_of("file.gif")) == 9
