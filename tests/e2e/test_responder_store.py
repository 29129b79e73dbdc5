"""Stand-in addresses over restarts, and from one task to the next."""

import contextlib
import sqlite3
from ipaddress import ip_address
from pathlib import Path

import pytest

from asking import SOURCE, Asker, configuration, start
from asking import connect_fixture  # noqa: F401
from harness import assert_fields, wait_until

FORMAT_1 = Path(__file__).with_name("store_format_1.sql")
FORMAT_1_KEY = "the key of a store that only tests use"
FORMAT_1_TOKEN = "thtoken3f2dc53f2c5faa7ef67a16959442adc82ff6afc164f456f8"


def open_store(gateway):
    return contextlib.closing(sqlite3.connect(gateway.state_dir / "store.db"))


def saved_names(gateway):
    with open_store(gateway) as store:
        return store.execute("SELECT count(*) FROM names").fetchone()[0]


def names_of(asker, address):
    return [str(each.rdata) for each in asker.ask(ip_address(address).reverse_pointer, "PTR").rr]


@pytest.mark.parametrize("crashes", [False, True])
def test_an_address_is_still_good_after_a_restart(gateway, connect, crashes):
    start(gateway)
    addresses = [connect().look_up("git.test", kind) for kind in ["A", "AAAA"]]

    if crashes:
        wait_until(lambda: saved_names(gateway), "the name to be saved")
        gateway.kill()
        gateway.start()
    else:
        gateway.restart()

    assert [names_of(connect(), address) for address in addresses] == [["git.test."]] * 2


def test_a_new_task_on_the_source_inherits_no_name(gateway, connect):
    task = start(gateway)
    address = connect().look_up("git.test")
    wait_until(lambda: saved_names(gateway), "the name to be saved")

    gateway.cli("task", "end", task.id)
    gateway.create_task("--source", SOURCE)

    assert saved_names(gateway) == 0
    assert names_of(connect(), address) == []
    assert connect().look_up("git.test") == address


def test_two_gateways_give_the_same_address(gateway, connect, make_gateway):
    second = make_gateway()
    start(gateway)
    start(second)
    with Asker(second) as asker:
        asker.look_up("earlier.test")
        assert asker.look_up("git.test") == connect().look_up("git.test")


def test_a_store_of_format_1_keeps_its_tasks_and_takes_names(gateway, connect):
    gateway.state_dir.mkdir(0o700)
    (gateway.state_dir / "store.key").touch(0o600)
    (gateway.state_dir / "store.key").write_text(FORMAT_1_KEY)
    with open_store(gateway) as store:
        store.executescript(FORMAT_1.read_text())

    gateway.start(configuration())
    address = connect().look_up("git.test")
    gateway.restart()

    assert names_of(connect(), address) == ["git.test."]
    assert_fields(gateway.record(type="A"), task="old-live", tenant="acme")
    assert gateway.cli_json("task", "env", "old-live")[0]["token"] == FORMAT_1_TOKEN
    assert gateway.cli_json("task", "show", "old-ended")[0]["state"] == "ended"
