"""Two replicas on one real Postgres."""

import asyncio
import signal
from collections import Counter

from tests.support.commands import spawn
from tests.support.parts import until
from tests.support.postgres import PASSWORD, drop_lock_holders, sql
from tests.support.server import varied
from tests.support.service import events_in, http_client, never, poll, serving, submit, url_printed_by


class Watch:
    """A script that holds half of each second generation back, and notes any call made twice at once."""

    def __init__(self):
        self.holding = True
        self.open, self.doubled, self.children = set(), [], Counter()

    async def __call__(self, seen):
        call = seen.prompt, seen.seed
        if call in self.open:
            self.doubled.append(call)
        self.open.add(call)
        try:
            if "attempts" in seen.prompt:
                self.children[seen.prompt] += 1
                if self.children[seen.prompt] > 2:
                    await until(lambda: not self.holding, seconds=200)
            return varied(seen)
        finally:
            self.open.discard(call)


SETTINGS = {"population": 4, "generations": 1, "early_stop": False}


def saved_calls(postgres):
    return sql(postgres, "SELECT COUNT(*) FROM checkpoint_writes WHERE channel = '__return__'")[0][0]


async def test_kill_9_of_a_replica_loses_no_run_and_repeats_no_saved_call(server, postgres):
    server.script = watch = Watch()
    command = "serve", "--port", 0, "--base-url", server.url, "--store", postgres
    doomed = spawn(*command, "--max-runs", 4, EVOTHOUGHT_API_KEY="doomed")
    heir = spawn(*command, "--max-runs", 8, EVOTHOUGHT_API_KEY="heir")
    try:
        async with http_client(url_printed_by(doomed)) as first, http_client(url_printed_by(heir)) as second:
            for replica in (first, second):  # One that is stopped while it makes tables blocks the other.
                await replica.get("/health")
            heir.send_signal(signal.SIGSTOP)  # So that the doomed one is sure to get its share.
            paths = [await submit(first, "population_evolve", f"Sum {n}?", **SETTINGS) for n in range(10)]
            await until(lambda: saved_calls(postgres) == 4 * 6)
            heir.send_signal(signal.SIGCONT)
            await until(lambda: saved_calls(postgres) == 10 * 6 and server.in_flight == 10 * 2)
            following = asyncio.create_task(second.get(f"{paths[0]}/events"))
            await asyncio.sleep(2.5)  # The heir has room, and tries the other's locks meanwhile.
            assert len(server.requests) == 10 * 8

            doomed.kill()
            await until(lambda: server.aborted == 4 * 2)
            watch.holding = False
            runs = [await poll(second, path) for path in paths]
            assert events_in(await following)[-1][0] == "completed"
        assert [run["result"]["usage"]["calls"] for run in runs] == [8] * 10
        assert len(server.delivered) == 10 * 8 and not watch.doubled
        callers = Counter(seen.http.headers["Authorization"] for seen in server.delivered)
        assert callers == {"Bearer doomed": 4 * 6, "Bearer heir": 6 * 8 + 4 * 2}
        heir.terminate()
        assert heir.communicate(timeout=60) == ("", "") and heir.returncode == 0
    finally:
        for replica in (doomed, heir):
            replica.kill()
            replica.wait()


async def test_a_replica_that_loses_its_locks_stops_before_its_runs_go_on(server, model, postgres):
    server.script = watch = Watch()
    async with serving(model, postgres) as first, serving(model, postgres) as second:
        paths = [await submit(first, "population_evolve", f"Sum {n}?", **SETTINGS) for n in range(3)]
        await until(lambda: saved_calls(postgres) == 3 * 6 and server.in_flight == 3 * 2)
        assert drop_lock_holders(postgres)
        await until(lambda: server.aborted == 3 * 2 and server.in_flight == 3 * 2)
        watch.holding = False
        for path in paths:
            await poll(second, path)
    assert len(server.delivered) == 3 * 8 and not watch.doubled


async def test_a_run_is_cancelled_through_any_replica(server, model, postgres):
    server.script = never
    async with serving(model, postgres) as first:
        path = await submit(first, "io")
        await until(lambda: server.in_flight == 1)
        async with serving(model, postgres) as second:
            assert (await second.post(f"{path}/cancel")).json()["status"] == "cancelled"
            await until(lambda: server.aborted == 1)


async def test_the_service_outlives_a_restart_of_postgres(server, model, postgres_server, postgres, caplog):
    server.script = lambda seen: varied(seen) if seen.number else never(seen)
    async with serving(model, postgres) as http:
        path = await submit(http, "io")
        await until(lambda: server.in_flight == 1)
        await asyncio.to_thread(postgres_server.stop)
        try:
            await until(lambda: server.aborted == 1)
        finally:
            await asyncio.to_thread(postgres_server.start)
        assert (await poll(http, path))["result"]["answer"]
        assert (await http.get("/health")).json() == {"status": "ok"}
    assert "Lost the connection" in caplog.text and PASSWORD not in caplog.text
