"""The scenarios of docs/scenarios.md, so that tests run the very code that users read."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs/scenarios.md").read_text(encoding="utf-8")
BLOCKS = [b for b in re.findall(r"```python\n(.*?)```", _PAGE, re.S) if "Scenario):" in b]
SOURCE = "\n\n".join(BLOCKS)

# No import finds this module's name, so cloudpickle sends the classes by value.
_defined = {"__name__": "documented scenarios"}
exec(SOURCE, _defined)
Tiring, SafeZone, Whispers = (_defined[name] for name in ("Tiring", "SafeZone", "Whispers"))


def write_scenarios(folder):
    """A file that has all three."""
    file = Path(folder, "scenarios.py")
    file.write_text(SOURCE, encoding="utf-8")
    return file
