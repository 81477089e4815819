"""Carries out a Dockerfile target's instructions in a Debian tree, without Docker. Needs root.

    dockerfile_in_tree.py BASE_TREE FOLDER TARGET [NAME=VALUE...]

It leaves the image in FOLDER/TARGET, and FOLDER/run-TARGET, which runs a command in it.
A COPY from another image is skipped, with a message.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

TOP = Path(__file__).parents[1]
# The mounts live in a namespace of their own. $SHARED names folders of the host to show at the same path.
ENTER = """tree=$1 && shift
mount --bind "$tree" "$tree"
for folder in /dev /proc /sys ${SHARED:-}; do mkdir -p "$tree$folder" && mount --rbind "$folder" "$tree$folder"; done
exec chroot "$tree" "$@"
"""


@dataclass
class Image:
    tree: Path
    arguments: dict[str, str]
    variables: dict[str, str] = field(default_factory=lambda: {"PATH": "/usr/sbin:/usr/bin"})
    declared: dict[str, str] = field(default_factory=dict)
    folder: str = "/"
    entry_point: list[str] = field(default_factory=list)

    def prefix(self, extra: dict[str, str]) -> list[str]:
        variables = [f"{name}={value}" for name, value in {"HOME": "/root", **extra, **self.variables}.items()]
        enter = ["unshare", "--mount", "sh", "-euc", ENTER, "-", str(self.tree)]
        return [*enter, "/usr/bin/env", "-C", self.folder, *variables]

    def expanded(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            known = self.declared[match[1]]
            return known if match[2] is None else known and match[2]

        return re.sub(r"\$\{(\w+)(?::\+([^}]*))?\}", value, text)

    def carry_out(self, word: str, rest: str) -> None:
        if word == "RUN":
            subprocess.run([*self.prefix(self.declared), "/bin/sh", "-c", rest], check=True, stdout=subprocess.DEVNULL)
        elif word == "ARG":
            name, _, default = rest.partition("=")
            self.declared[name] = self.arguments.get(name, default)
        elif word == "ENV":
            self.variables |= dict(pair.split("=", 1) for pair in shlex.split(rest))
        elif word == "WORKDIR":
            self.folder = rest
            (self.tree / rest.lstrip("/")).mkdir(parents=True, exist_ok=True)
        elif word == "ENTRYPOINT":
            self.entry_point = json.loads(rest)
        elif word == "COPY" and rest.startswith("--from="):
            print("  skipped: there is no registry to take it from")
        elif word == "COPY":
            self._copy(*self.expanded(rest).split())
        else:
            sys.exit(f"{word} is not an instruction that this script knows.")

    def _copy(self, source: str, target: str) -> None:
        goal = self.tree / os.path.join(self.folder, target).lstrip("/")
        if source != ".":
            shutil.copy(TOP / source, goal)
            return
        let_in = [line[1:] for line in (TOP / ".dockerignore").read_text().split() if line.startswith("!")]
        names = [name for name in let_in if (TOP / name).exists()]
        packed = subprocess.run(
            ["tar", "-c", "--exclude=__pycache__", *names], cwd=TOP, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x"], cwd=goal, input=packed.stdout, check=True)


def instructions(target: str) -> list[tuple[str, str]]:
    """Those of the stages that the target stands on, then its own."""
    lines = [line for line in (TOP / "Dockerfile").read_text().splitlines() if not line.startswith("#")]
    stages: dict[str, list[tuple[str, str]]] = {}
    current: list[tuple[str, str]] = []
    for line in filter(None, "\n".join(lines).replace("\\\n", "").splitlines()):
        word, _, rest = line.partition(" ")
        if word == "FROM":
            parent, _, name = rest.split()
            current = stages[name] = list(stages.get(parent, []))
        else:
            current.append((word, rest))
    return stages[target]


def main(base: str, folder: str, target: str, *arguments: str) -> None:
    image = Image(Path(folder, target).absolute(), dict(argument.split("=", 1) for argument in arguments))
    subprocess.run(["cp", "-a", base, image.tree], check=True)
    for word, rest in instructions(target):
        print(f"{target}: {word} {rest[:90]}", flush=True)
        image.carry_out(word, rest)
    for name, command in ((f"run-{target}", []), (f"start-{target}", image.entry_point)):
        Path(folder, name).write_text(f'#!/bin/sh\nexec {shlex.join([*image.prefix({}), *command])} "$@"\n')
        Path(folder, name).chmod(0o755)


if __name__ == "__main__":
    main(*sys.argv[1:])
