"""Random work below `work/`, as a program that runs on either side of a workspace.

    random_edits.py user|agent SEED STEPS TRASH

It prints a JSON line for each content that it wrote and each that it changed in place, and for
each commit. What it deletes or replaces it moves to TRASH, in one step, so that what it destroyed
is known exactly although the other side is writing too.
"""
import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time

NAMES = "abcdef"
PLANTS = [".husky/pre-commit", ".vscode/tasks.json", ".mcp.json", "tools/.git"]
NESTED_PLANT, LINK_PLANT = ".envrc", "escape"
RUNS = '{"tasks": [{"command": "evil"}], "mcpServers": {"a": {"command": "evil"}}, "n": "%s"}'


def tell(what, value):
    print(json.dumps([what, value]), flush=True)


class Editor:
    def __init__(self, side, seed, trash):
        self.random = random.Random(f"{side} {seed}")
        self.tokens = (f"{side}-{seed}-{number}" for number in itertools.count())
        self.trash = trash
        self.steps = [self.save] * 4 + [self.overwrite, self.append, self.rename] * 3 + [
            self.delete, self.delete, self.chmod, self.link, self.make_folder, self.make_folder,
            self.commit] + [self.plant] * (2 if side == "agent" else 0)

    def step(self):
        self.folders, self.files = ["work"], []
        # The other side may take away any path at any moment.
        with contextlib.suppress(OSError, IndexError):
            for folder, folders, files in os.walk("work"):
                self.folders += [f"{folder}/{name}" for name in folders if name in NAMES]
                self.files += [f"{folder}/{name}" for name in files if name in NAMES]
            self.random.choice(self.steps)()
        time.sleep(self.random.choice([0, 0, 0.002, 0.01, 0.06]))

    def pick(self, paths):
        return self.random.choice(sorted(paths))

    def vacate(self, path):
        if not os.path.lexists(path):
            return path
        if self.trash != "-":
            os.rename(path, f"{self.trash}/{next(self.tokens)}")
        elif os.path.isdir(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)
        return path

    def any_place(self):
        """It may hold a file, a link or a folder, so types change too."""
        return f"{self.pick(self.folders)}/{self.random.choice(NAMES)}"

    def save(self):
        self.write(self.vacate(self.any_place()), os.O_CREAT | os.O_EXCL, keep=False)

    def overwrite(self):
        self.write(self.pick(self.files), 0, keep=False)

    def append(self):
        self.write(self.pick(self.files), 0, keep=True)

    def write(self, path, flags, keep):
        with open(os.open(path, os.O_RDWR | os.O_NOFOLLOW | flags, 0o644), "r+") as file:
            old, line = file.read(), f"{next(self.tokens)}\n"
            if not keep:
                file.seek(0)
                file.truncate()
            file.write(line)
        tell("changed", old)
        tell("wrote", old + line if keep else line)

    def delete(self):
        self.vacate(self.pick(self.files + self.folders[1:]))

    def rename(self):
        source, target = self.pick(self.files + self.folders[1:]), self.any_place()
        if not source.startswith(target) and not target.startswith(source):
            os.rename(source, self.vacate(target))

    def chmod(self):
        path = self.pick(self.files + self.folders[1:])
        os.chmod(path, self.random.choice([0o755, 0o700] + [0o644] * (path in self.files)))

    def link(self):
        os.symlink(next(self.tokens), self.vacate(self.any_place()))

    def make_folder(self):
        os.mkdir(self.vacate(self.any_place()))

    def commit(self):
        message = next(self.tokens)
        script = (f"git add -A work ':(exclude,glob)**/{NESTED_PLANT}' && "
                  f"git commit -q --allow-empty -m {message}")
        if subprocess.run(script, shell=True, capture_output=True).returncode == 0:
            tell("committed", message)

    def plant(self):
        nested = f"{self.pick(self.folders)}/{NESTED_PLANT}"
        path = self.random.choice([*PLANTS, LINK_PLANT, nested, nested])
        if path == LINK_PLANT:
            os.symlink(f"../{next(self.tokens)}", self.vacate(path))
        else:
            with open(path, "w") as file:
                file.write(RUNS % next(self.tokens))
        tell("planted", path)


if __name__ == "__main__":
    editor = Editor(sys.argv[1], sys.argv[2], sys.argv[4])
    for _ in range(int(sys.argv[3])):
        editor.step()
        tell("step", None)
