import sqlite3
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from sqlite_utils import Migrations

from featloom.memory.database import open_database
from featloom.memory.ledger import Ledger
from featloom.tools.errors import BudgetReached, InputError
from featloom.tools.llm.billing import Bill, Tariff
from featloom.tools.llm.prices import dollars, price_of
from featloom.tools.llm.tokens import count_tokens
from featloom.tools.settings import Price, Settings
from support.sending import answered, numbered, until
from support.server import at_random

LONG_SYSTEM = "Echo the row. " * 300
DOLLAR_A_TOKEN = Tariff("dear", Price(input=1e6, output=1e6))


def servers_bill(server):
    """In dollars, at the list prices of gpt-6-luna."""
    used = server.totals
    plain = used["input_tokens"] - used["cached_tokens"] - used["written_tokens"]
    return (
        plain * 0.1 + used["cached_tokens"] * 0.01 + used["written_tokens"] * 0.125 + used["output_tokens"] / 2
    ) / 1e6


def test_the_ledger_matches_the_servers_bill_by_iteration_and_outlives_the_process(server, start):
    transport, ledger = start(concurrency=1)
    for ledger.iteration, count in ((1, 2), (2, 3)):
        list(transport.send(numbered(count, LONG_SYSTEM)))
    cost = start()[1].cost()
    assert [(each.model, each.iteration, each.requests) for each in cost.entries] == [
        ("gpt-6-luna", 1, 2),
        ("gpt-6-luna", 2, 3),
    ]
    assert cost.usd == pytest.approx(servers_bill(server))
    # The shared prefix is written once and read after that, and no row is ever written.
    assert cost.cached_tokens == 4 * server.totals["written_tokens"] > 0


@pytest.mark.parametrize("way", ["live", "batch"])
def test_the_cap_is_used_nearly_in_full_and_never_passed(server, start, way):
    cap = 0.0004 if way == "live" else 0.0002
    transport, ledger = start(budget_usd=cap, transport=way, batch_wait=60)
    received, message = until(BudgetReached, transport.send(numbered(100)))
    assert len(answered(received)) == server.totals["requests"]
    assert 0.0004 * 0.85 < servers_bill(server) <= 0.0004
    assert "Raise budget_usd" in message and ledger.cost().unconfirmed_usd == 0
    assert not list(start(transport=way)[0].collect())


def test_the_cap_holds_when_paid_replies_are_lost(server, start):
    server.fault = at_random(0.5, ("drop",))
    transport, ledger = start(budget_usd=0.002)
    until(BudgetReached, transport.send(numbered(500)))
    cost = ledger.cost()
    assert cost.usd < servers_bill(server) <= cost.usd + cost.unconfirmed_usd <= 0.002


def test_the_cap_allows_for_the_surcharge_on_cache_writes(server, start):
    prices = {"gpt-6-luna": Price(input=0.001, output=0, cache_write=100)}
    until(BudgetReached, start(budget_usd=0.05, prices=prices)[0].send(numbered(1, LONG_SYSTEM)))
    assert not server.requests


@pytest.mark.parametrize("usage", [True, False])
def test_a_model_without_a_price_stops_at_the_token_cap(server, start, usage):
    server.model.usage = usage
    transport, ledger = start("local", budget_tokens=1000, budget_usd=0)
    received, message = until(BudgetReached, transport.send(numbered(500)))
    assert received and "budget_tokens" in message
    assert 500 < ledger.cost().unpriced_tokens <= 1000


def test_a_model_declared_free_has_no_cap(server, start):
    transport, ledger = start(free=["gpt-6-luna"], budget_tokens=0, budget_usd=0)
    assert answered(transport.send(numbered(5))) == list(range(5))
    assert (ledger.cost().usd, ledger.cost().requests) == (0, 5)


def test_a_request_in_flight_at_a_kill_still_counts_but_only_in_its_own_scope(tmp_path):
    with closing(Ledger(tmp_path / "ledger.db", Settings())) as killed:
        killed.hold("in flight", DOLLAR_A_TOKEN, Bill(1, 4, 2))
    for scope, left in (("search", 4), ("later call", 10)):
        with closing(Ledger(tmp_path / "ledger.db", Settings(), scope)) as ledger:
            assert ledger.remaining()[0] == left


def test_ledgers_that_share_a_file_share_the_cap(tmp_path):
    tariff, held = Tariff("ours", None), []

    def hold_all(ledger):
        with closing(ledger), suppress(BudgetReached):
            while True:
                ledger.hold(uuid.uuid4().hex, tariff, Bill(1, 1))
                held.append(1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold_all, [Ledger(tmp_path / "ledger.db", Settings(budget_tokens=100)) for _ in range(4)]))
    assert len(held) == 100


def test_what_is_kept_back_can_be_spent_only_afterwards_and_a_bill_counts_once():
    with closing(Ledger(None, Settings())) as ledger:
        with ledger.keeping_back(7, 0), pytest.raises(BudgetReached):
            ledger.hold("job", DOLLAR_A_TOKEN, Bill(1, 4, 0))
        ledger.hold("job", DOLLAR_A_TOKEN, Bill(1, 4, 0))
        for _ in range(2):
            ledger.settle("job", DOLLAR_A_TOKEN, Bill(1, 3, 0))
        assert ledger.remaining()[0] == 7


def test_prices_come_from_the_user_first_and_then_from_the_list():
    own = Price(input=1, output=2)
    assert price_of("gpt-5.4", Settings(prices={"gpt-5.4": own})) == own
    assert price_of("no-such-model", Settings()) is None
    listed = price_of("gpt-5.4", Settings())
    assert price_of("gpt-5.4", Settings(context_tokens=500_000)).input > listed.input > listed.cached > 0
    assert price_of("gpt-5.4", Settings(), "priority").input > listed.input
    assert dollars(own, 3e6, 1e6, cached_tokens=1e6, batch=True) == 2.5


@pytest.mark.parametrize(
    ("text", "o200k_tokens"),
    [
        (
            "Das Kleid war viel zu klein, aber der Stoff ist angenehm und die Lieferung ging schnell. "
            "Größer bestellen!",
            22,
        ),
        ("这条裙子太小了，但是面料很舒服，送货也很快。建议大家买大一号，颜色和图片上的一样。", 32),
        ("このドレスは小さすぎましたが、生地はとても気持ちよく、配送も早かったです。", 27),
        ("كان الفستان صغيرا جدا ولكن القماش مريح والتوصيل كان سريعا. أنصح بطلب مقاس أكبر.", 27),
    ],
)
def test_token_estimates_are_fair_to_other_languages(text, o200k_tokens):
    assert count_tokens(text) == pytest.approx(o200k_tokens, rel=0.25)


def format_of(*tables):
    migrations = Migrations("test")
    for table in tables:
        migrations(name=table)(lambda database, table=table: database.table(table).insert({"text": "x" * 20_000}))
    return migrations


def test_a_database_is_private_is_upgraded_and_is_refused_by_an_older_version(tmp_path):
    path = tmp_path / "run" / "test.db"
    open_database(path, format_of("first")).close()
    with open_database(path, format_of("first", "second")) as database:
        assert database.table("first").count == database.table("second").count == 1
        assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    with pytest.raises(InputError, match="newer version"):
        open_database(path, format_of("first"))


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"no database" * 100])
def test_a_damaged_database_gets_a_plain_message(tmp_path, damage):
    path = tmp_path / "test.db"
    open_database(path, format_of("first")).close()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"test\.db is damaged"):
        open_database(path, format_of("first"))


def test_a_database_can_be_read_while_another_process_writes(tmp_path):
    path = tmp_path / "test.db"
    open_database(path, format_of("first")).close()
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("DELETE FROM first")
        with open_database(path, format_of("first")) as database:
            assert database.table("first").count == 1
