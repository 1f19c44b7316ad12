"""Puts a folder back as it was. Unlike a new copy, that leaves DVC its memory of the untouched files' hashes."""

import os
import shutil
from pathlib import Path


def _stamps(folder):
    """Parents come first. No write, rename or change of mode leaves a file's ctime as it was."""
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            yield entry.path, "folder"
            yield from _stamps(entry.path)
        else:
            seen = entry.stat(follow_symlinks=False)
            yield entry.path, (seen.st_ino, seen.st_size, seen.st_ctime_ns)


class Snapshot:
    def __init__(self, folder, spare):
        self.folder, self.spare = folder, shutil.copytree(folder, spare, symlinks=True, dirs_exist_ok=True)
        self.stamps = dict(_stamps(folder))

    def restore(self):
        now = dict(_stamps(self.folder))
        for path, stamp in reversed(now.items()):
            if stamp != self.stamps.get(path):
                (Path.rmdir if stamp == "folder" else Path.unlink)(Path(path))
        for path, stamp in self.stamps.items():
            if stamp == now.get(path):
                continue
            if stamp == "folder":
                Path(path).mkdir()
            else:  # with a new time, so that DVC reads it again
                shutil.copy(self.spare / Path(path).relative_to(self.folder), path, follow_symlinks=False)
        self.stamps = dict(_stamps(self.folder))
