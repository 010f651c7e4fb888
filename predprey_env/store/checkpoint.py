"""A training's checkpoint: arrays only, never a pickle.

A replay buffer, if there is one, is kept as a log of segments, so a save writes only the steps
since the last one. `state.npz` names the segments that it needs and is written after them, which
makes a save all or nothing.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from predprey_env.base.errors import RunError
from predprey_env.store.storage import Storage

_SEGMENT_BYTES = 2**25
_OWN_FILE = re.compile(r"state\.npz|replay_\d+_\d+\.f32")


class Checkpoint:
    def __init__(self, storage: Storage, model_folder: str) -> None:
        self._storage, self._folder = storage, f"{model_folder}checkpoint"
        self._state_file = f"{self._folder}/state.npz"
        self._segments: list[tuple[int, int]] = []

    def save(
        self, state: Mapping[str, Any], ring: np.ndarray | None = None, added: int = 0
    ) -> None:
        """`ring` is the filled part of a buffer whose step n lies in row n % len(ring)."""
        segments = [] if ring is None else self._write_segments(ring, added)
        layout = {} if ring is None else {"segments": segments, "shape": ring.shape}
        file = io.BytesIO()
        np.savez(file, **dict(_flatten({"state": state, "replay": layout})))
        self._storage.write(self._state_file, file.getvalue())
        self._segments = segments
        self._delete_all_but({self._state_file, *map(self._segment_file, segments)})

    def _write_segments(self, ring: np.ndarray, added: int) -> list[tuple[int, int]]:
        oldest = added - len(ring)
        segments = [(first, stop) for first, stop in self._segments if stop > oldest]
        size = max(1, _SEGMENT_BYTES // ring[0].nbytes)
        first = segments[-1][1] if segments else oldest
        while first < added:
            # A view, which ends where the ring wraps: Ray passes arrays on without copying them.
            rows = ring[first % len(ring) :][: min(size, added - first)]
            segments.append((first, first := first + len(rows)))
            self._storage.write(self._segment_file(segments[-1]), rows)
        return segments

    def load(self) -> tuple[dict[str, Any], np.ndarray | None, int] | None:
        """What the last whole `save` was given, if there was one."""
        if not self._storage.exists(self._state_file):
            return None
        try:
            with np.load(io.BytesIO(self._storage.read(self._state_file))) as arrays:
                saved = _nest(arrays)
            if "replay" not in saved:
                return saved["state"], None, 0
            self._segments = [(first, stop) for first, stop in saved["replay"]["segments"].tolist()]
            ring = np.empty(saved["replay"]["shape"], np.float32)
            for first, stop in self._segments:
                rows = np.frombuffer(
                    self._storage.read(self._segment_file((first, stop))), np.float32
                )
                ring[np.arange(first, stop) % len(ring)] = rows.reshape(stop - first, ring.shape[1])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise RunError(
                f"the checkpoint in {self._folder} is damaged ({error}); "
                "delete that folder to train this model from the start"
            ) from None
        return saved["state"], ring, self._segments[-1][1]

    def delete(self) -> None:
        self._delete_all_but(set())

    def _delete_all_but(self, kept: set[str]) -> None:
        # The state goes first, so that it never names a segment that is gone.
        for name in sorted(set(self._storage.names(self._folder)) - kept, reverse=True):
            if _OWN_FILE.fullmatch(name.rpartition("/")[2]):
                self._storage.delete(name)

    def _segment_file(self, segment: tuple[int, int]) -> str:
        return f"{self._folder}/replay_{segment[0]}_{segment[1]}.f32"


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}/")
        else:
            yield prefix + key, value


def _nest(arrays: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, array in arrays.items():
        *parents, key = path.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[key] = array
    return tree
