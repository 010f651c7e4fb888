import sys

import pytest

from predprey_env.base.errors import require_extra, suggest


def test_suggest_gives_the_nearest_word_or_all_of_them():
    assert suggest("chasr", ["chaser", "random"]) == "did you mean 'chaser'?"
    assert suggest(7, ["chaser", "random"]) == "choose from chaser, random"


def test_a_missing_extra_gives_the_line_that_installs_it(monkeypatch):
    require_extra("render", "Drawing")
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(ImportError, match=r'Drawing needs .* pip install "\.\[render\]"'):
        require_extra("render", "Drawing")
