"""Messages a second, the wait from a push to its handler, and the cost of a long queue."""

import json
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import median

from .bench import SECOND, Bench, Starts, wait_for
from .rota import Site
from .table import Peer, Row, milliseconds

HERE = Path(__file__).parent
MESSAGE = json.dumps({"id": 12345, "to": "pi@example.org"})
WORKERS = 2
SHORT, LONG = 1_000, 100_000
# Room for noise in a figure that should not grow at all.
FLAT = 1.5


class Redis:
    """A server of our own on loopback, with one list and nothing on disk."""

    def __init__(self, bench: Bench) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        server = bench.start(["redis-server", *options, "--dir", bench.ram_folder()])
        server.wait_for("Redis", lambda: "eady to accept" in server.log.read_text())
        self.client = bench.enter_context(socket.create_connection(("127.0.0.1", int(self.port))))
        self.keys = {"queue": f"redis://127.0.0.1:{self.port}", "list": "work"}

    def ask(self, *words: str) -> None:
        request = f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
        self.client.sendall(request.encode())
        self.client.recv(64)

    def fill(self, count: int) -> None:
        self.ask("FLUSHALL")
        self.ask("RPUSH", "work", *[MESSAGE] * count)


def queue_site(bench: Bench, keys: Mapping[str, object], **settings: object) -> Site:
    return Site(bench, {"q": keys}, drain=0, **settings)


def lines_file(bench: Bench, count: int) -> Path:
    path = bench.ram_folder() / "lines"
    path.write_text(f"{MESSAGE}\n" * count)
    return path


def push_lines(site: Site, count: int) -> None:
    site.bench.start(site.command("push", "q", "--lines"), lines_file(site.bench, count)).wait()


class Stopwatch:
    """consumer.php, which notes how long it took over a number of messages."""

    def __init__(self, bench: Bench, count: int) -> None:
        self.count = count
        self.path = bench.ram_folder() / "took"
        self.command = ["php", str(HERE / "consumer.php"), str(count), str(self.path)]

    def rate(self) -> float:
        wait_for("PHP", lambda: self.path.exists() and self.path.read_text(), 120)
        took = int(self.path.read_text())
        self.path.unlink()
        return (self.count - 1) * SECOND / took

    def rate_under(self, site: Site) -> float:
        runner = site.run()
        rate = self.rate()
        runner.stop()
        return rate


def resident(bench: Bench, redis: Redis) -> Iterator[Row]:
    count = bench.choose(100_000, 20_000)
    watch = Stopwatch(bench, count)
    handler = {"feed": "lines", "run": watch.command}
    remote = queue_site(bench, {**redis.keys, **handler})
    local = queue_site(bench, {"queue": "local", **handler})
    rates: dict[str, list[float]] = {"Redis": [], "local": [], "loop": []}
    for _ in range(bench.choose(5, 1)):
        redis.fill(count)
        rates["Redis"].append(watch.rate_under(remote))
        push_lines(local, count)
        rates["local"].append(watch.rate_under(local))
        redis.fill(count)
        bench.start([*watch.command, redis.port]).wait()
        rates["loop"].append(watch.rate())
    loop = Peer("PHP LPOP loop", median(rates.pop("loop")))
    for source, found in rates.items():
        yield Row(f"`feed: lines` to PHP, {source}", median(found), "/s", loop, min_ratio=2)


def rate_of(starts: Starts, count: int) -> float:
    starts.wait_for(count)
    times = starts.times()
    starts.path.write_bytes(b"")
    return (count - 1) * SECOND / (times[-1] - times[0])


def per_process(bench: Bench, redis: Redis) -> Iterator[Row]:
    count, starts = bench.choose(4000, 1000), bench.starts()
    handler = {"workers": WORKERS, "run": starts.command()}
    sites = {
        "Redis": queue_site(bench, {**redis.keys, **handler}),
        "local": queue_site(bench, {"queue": "local", **handler}),
    }
    xargs = ["xargs", f"-P{WORKERS}", "-d", r"\n", "-I{}", *starts.command()]
    pop = f"redis-cli -p {redis.port} BLPOP work 0.1"
    loop = f'while m=$({pop}) && [ -n "$m" ]; do {starts.line()}; done'
    rates: dict[str, list[float]] = {name: [] for name in [*sites, "xargs", "loop"]}
    for _ in range(bench.choose(5, 1)):
        for source, site in sites.items():
            push_lines(site, count)
            runner = site.run()
            rates[source].append(rate_of(starts, count))
            runner.stop()
        bench.start(xargs, lines_file(bench, count)).wait()
        rates["xargs"].append(rate_of(starts, count))
        redis.fill(count // 20)
        for each in [bench.start(["sh", "-c", loop]) for _ in range(WORKERS)]:
            each.wait()
        rates["loop"].append(rate_of(starts, count // 20))
    rate = {name: median(found) for name, found in rates.items()}
    for source, peer, ratio in (
        ("local", Peer(f"xargs -P{WORKERS}", rate["xargs"]), 0.8),
        ("Redis", Peer(f"xargs -P{WORKERS}", rate["xargs"]), 0.8),
        ("Redis", Peer(f"{WORKERS} redis-cli loops", rate["loop"]), 10),
    ):
        work = f"`feed: once`, {WORKERS} workers, {source}"
        yield Row(work, rate[source], "/s", peer, min_ratio=ratio)


def latency(bench: Bench, redis: Redis) -> Iterator[Row]:
    def row(work: str, keys: Mapping[str, object], push: Callable[[Site], int], **more: str) -> Row:
        starts = bench.starts()
        site = queue_site(bench, {**keys, "run": starts.command()}, **more)
        runner = site.run()
        waits = []
        for index in range(bench.choose(200, 30)):
            began = push(site)
            time.sleep(0.01)
            starts.wait_for(index + 1)
            waits.append(starts.times()[index] - began)
        runner.stop()
        return Row(work, milliseconds(waits), "ms", under=2)

    def by_client(_: Site) -> int:
        began = time.time_ns()
        redis.ask("RPUSH", "work", MESSAGE)
        return began

    def by_command(site: Site) -> int:
        command = bench.start(site.command("push", "q", MESSAGE))
        command.wait()
        return command.began

    redis.ask("FLUSHALL")
    local, in_ram = {"queue": "local"}, str(bench.ram_folder())
    yield row("From RPUSH to the handler's start", redis.keys, by_client)
    yield row("From spawning `push` to the handler's start", local, by_command, state_dir=in_ram)
    yield row("The same, with fsync", local, by_command)


def idle(bench: Bench) -> Iterator[Row]:
    starts = bench.starts()
    site = queue_site(bench, {"queue": "local", "workers": 4, "run": starts.command()})
    runner = site.run()
    site.ask("push", "q", MESSAGE)
    starts.wait_for(1)
    time.sleep(1)
    before, seconds = runner.wakeups(), bench.choose(20, 2)
    time.sleep(seconds)
    yield Row(f"Wakeups in {seconds} s, idle local queue", runner.wakeups() - before, at_most=0)
    yield Row("Private memory of that runner and its 4 feeders", runner.private_kb(), "kB")
    runner.stop()


def flatness(bench: Bench, redis: Redis) -> Iterator[Row]:
    for source, keys in ("local", {"queue": "local"}), ("Redis", redis.keys):
        watch, starts = Stopwatch(bench, SHORT), bench.starts()
        found: dict[str, list[float]] = {}
        for length in SHORT, LONG:
            redis.ask("FLUSHALL")
            site = queue_site(bench, {**keys, "run": starts.command("wait")})
            push_lines(site, length)
            runner = site.run()
            starts.wait_for(1 + (length == LONG))
            time.sleep(0.2)
            found.setdefault("Private memory:kB", []).append(runner.private_kb())
            runner.stop()

            site.write({"q": {**keys, "feed": "lines", "run": watch.command}})
            costs, pushes = [], []
            for _ in range(bench.choose(15, 3)):
                pushes.append(bench.start(site.command("push", "q", MESSAGE)).wait())
                costs.append(1e6 / watch.rate_under(site))
                push_lines(site, SHORT - 1)
            found.setdefault("Time per message:µs", []).append(median(costs))
            found.setdefault("`push`:ms", []).append(milliseconds(pushes))
        for name, (short, long) in found.items():
            what, unit = name.split(":")
            peer = Peer(f"{SHORT:,} waiting", short)
            yield Row(f"{what}, {LONG:,} waiting, {source}", long, unit, peer, max_ratio=FLAT)


def measure(bench: Bench) -> Iterator[Row]:
    redis = Redis(bench)
    yield from resident(bench, redis)
    yield from per_process(bench, redis)
    yield from latency(bench, redis)
    yield from idle(bench)
    yield from flatness(bench, redis)
