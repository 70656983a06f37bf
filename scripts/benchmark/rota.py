"""rota as a contender: a config in a folder of its own, and its runner."""

import json
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .bench import ENVIRONMENT, JOB, Bench, Command, Failure, Process, note

Jobs = Mapping[str, Mapping[str, object]]


class Site:
    def __init__(self, bench: Bench, jobs: Jobs, **settings: object) -> None:
        self.bench = bench
        self.settings = settings
        self.config = bench.disk_folder() / "rota.yml"
        self.write(jobs)
        bench.callback(self.remove_run_dir)

    def write(self, jobs: Jobs) -> None:
        """Saves the config, in the block style that people write."""
        lines = [f"{key}: {json.dumps(value)}" for key, value in self.settings.items()]
        lines.append("jobs:")
        for name, keys in jobs.items():
            lines.append(f"  {name}:")
            lines += [f"    {key}: {json.dumps(value)}" for key, value in keys.items()]
        draft = self.config.with_name("draft")
        draft.touch(0o600)
        draft.write_text("\n".join(lines) + "\n")
        draft.rename(self.config)

    def command(self, name: str, *arguments: str) -> Command:
        return [self.bench.rota, name, "-c", self.config, *arguments]

    def ask(self, name: str, *arguments: str) -> None:
        self.bench.start(self.command(name, *arguments)).wait()

    def status(self) -> Any:
        command = self.command("status", "--json")
        answer = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if not answer.stdout:
            raise Failure(f"rota status: {answer.stderr}")
        return json.loads(answer.stdout)

    def run(self, log: Path | None = None) -> Process:
        """Starts the runner. Without `log`, waits until it is ready, asking it nothing."""
        runner = self.bench.start(self.command("run"), log=log)
        if log is None:
            runner.wait_for("rota", lambda: "rota: running" in runner.log.read_text())
        return runner

    def remove_run_dir(self) -> None:
        if run_dir := self.status()["run_dir"]:
            shutil.rmtree(run_dir, ignore_errors=True)


def wait_for_trusted_clock(bench: Bench) -> None:
    """Until then, at most ten minutes after boot, rota holds daily jobs back and polls."""
    site = Site(bench, {"daily": {"cron": "@daily", "run": str(JOB)}})
    runner = site.run()
    while site.status()["clock"] == "doubtful":
        note("waiting until rota trusts the clock")
        time.sleep(30)
    runner.stop()
