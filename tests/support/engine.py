"""Stand-ins for docker and podman, which record their arguments and run the inner command.

Nothing is isolated but the environment. As a program, this file is the stand-in itself.
"""

import argparse
import csv
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

GIB = 1 << 30
DOCKER = {"OSType": "linux", "NCPU": 6, "MemTotal": 20 * GIB, "SecurityOptions": ["name=cgroupns"]}
PODMAN = {"host": {"os": "linux", "cpus": 3, "memTotal": 10 * GIB, "security": {"rootless": True}}}
# What the "image" brings: the tests' tools, and their ban on the network.
IMAGE_VARIABLES = ("PATH", "PIP_NO_INDEX", "UV_OFFLINE", "http_proxy", "https_proxy")


class Engines:
    """With `folder` first on PATH, neither real client can be reached."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        self.define("docker", DOCKER)
        self.define("podman", PODMAN)

    def define(self, name, info):
        """`info` is what it says about itself; None for an engine that is down."""
        image = {name: os.environ[name] for name in IMAGE_VARIABLES}
        (self.folder / f"{name}.json").write_text(json.dumps({"info": info, "image": image}))
        command = shlex.join([sys.executable, "-I", __file__, str(self.folder / name)])
        (self.folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (self.folder / name).chmod(0o755)

    def runs(self):
        record = self.folder / "runs.jsonl"
        lines = record.read_text().splitlines() if record.exists() else []
        return [argparse.Namespace(**json.loads(line)) for line in lines]


def parse_run(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--rm", action="store_true", required=True)
    for flag in ("workdir", "user", "cpus", "memory", "security-opt", "network"):
        parser.add_argument(f"--{flag}")
    for flag in ("mount", "env"):
        parser.add_argument(f"--{flag}", action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args(arguments)
    mounts = [dict(field.split("=", 1) for field in row) for row in csv.reader(options.mount)]
    options.mounts = {mount["target"]: mount["source"] for mount in mounts}
    assert len(options.mounts) == len(mounts), "duplicate mount point"
    return options


def run_container(program, arguments, env):
    options = parse_run(arguments)
    env["HOSTNAME"] = os.urandom(6).hex()
    for entry in options.env:
        name, is_value, value = entry.partition("=")
        env[name] = value if is_value else os.environ[name]
    with open(program.parent / "runs.jsonl", "a") as record:
        facts = {"engine": program.name, "arguments": arguments, "variables": env}
        print(json.dumps(vars(options) | facts), file=record)

    for target, source in options.mounts.items():
        assert os.path.samefile(source, target), f"`{source}` is not the host's `{target}`"
    folders = [env[name] for name in ("HOME", "WARPWHEEL_HOME", "WARPWHEEL_CACHE_DIR")]
    for path in filter(os.path.isabs, [options.workdir, *options.command, *folders]):
        assert any(map(Path(path).is_relative_to, options.mounts)), f"`{path}` is not mounted"
    alone = program.parent / "running"
    alone.mkdir()
    try:
        return subprocess.run(options.command, env=env, cwd=options.workdir, check=False).returncode
    finally:
        alone.rmdir()


def main(program, verb, *arguments):
    settings = json.loads(Path(f"{program}.json").read_text())
    if settings["info"] is None:
        return "Cannot connect to the stand-in's daemon"
    if verb == "run":
        return run_container(Path(program), arguments, settings["image"])
    assert (verb, *arguments) == ("info", "--format", "{{json .}}")
    print(json.dumps(settings["info"]))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
