import pygame
import pytest


@pytest.fixture(autouse=True)
def unseen_window(monkeypatch, tmp_path):
    """SDL's dummy driver, started already so that events can be posted, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame.display.quit()
    pygame.display.init()
    yield
    pygame.display.quit()


@pytest.fixture
def no_display(monkeypatch):
    """The driver that SDL falls back on, with no sign that it was asked for."""
    monkeypatch.delenv("SDL_VIDEODRIVER")
