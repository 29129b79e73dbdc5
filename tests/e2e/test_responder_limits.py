"""The DNS responder under floods, and while the audit log fails."""

import resource
from pathlib import Path

from dnslib import DNSRecord

from asking import OTHER_SOURCE, STRANGER, code, framed, query, start
from asking import connect_fixture  # noqa: F401
from harness import assert_fields, wait_until

WINDOW = 100  # datagrams that surely fit in a socket's buffer


def ask_many(asker, names):
    """The address of each name, asked for a window at a time."""
    given = {}
    for at in range(0, len(names), WINDOW):
        for name in names[at:at + WINDOW]:
            asker.put(query(name).pack())
        for _ in names[at:at + WINDOW]:
            reply = DNSRecord.parse(asker.take())
            given[str(reply.q.qname).rstrip(".")] = str(reply.a.rdata)
    return given


def flood(flooder, bystander, windows):
    """The bystander's answer shows that each window has been read."""
    for _ in range(windows):
        for _ in range(WINDOW):
            flooder.put(query("flood.test").pack())
        assert bystander.look_up("calm.test")


def count_questions(records):
    return sum(record.get("dropped", 1) for record in records)


def test_an_ordinary_burst_is_answered_in_full(gateway, connect):
    start(gateway)
    given = ask_many(connect(), [f"n{number}.test" for number in range(3000)])

    assert len(set(given.values())) == 3000
    records = gateway.final_records()
    assert len(records) == 3000 and {each["host"]: each["address"] for each in records} == given


def test_a_flooding_task_loses_only_its_excess_and_that_is_counted(gateway, connect):
    task = start(gateway, limits={"questions": 1})
    other = gateway.create_task("--source", OTHER_SOURCE)
    flooder = connect()

    flood(flooder, connect(source=OTHER_SOURCE), 3)

    wait_until(lambda: count_questions(task.records()) == 3 * WINDOW, "every question's count")
    answered = task.records(10, outcome="ok")
    assert all(flooder.take() for _ in answered) and flooder.has_nothing_waiting()
    for record in task.records(outcome="denied"):
        assert_fields(record, kind="dns", reason="rate_limited", protocol="udp", host=None)
    assert [record["outcome"] for record in other.records(3)] == ["ok"] * 3


def test_a_flooding_stranger_is_counted_even_if_the_gateway_stops(gateway, connect):
    start(gateway)

    flood(connect(source=STRANGER), connect(), 10)

    records = [record for record in gateway.final_records() if "task" not in record]
    assert count_questions(records) == 10 * WINDOW > len(records)
    assert {record["reason"] for record in records} == {"no_task", "rate_limited"}
    assert {record["client"].split(":")[0] for record in records} == {STRANGER}


def test_a_flood_over_tcp_is_read_more_slowly_and_loses_nothing(gateway, connect):
    task = start(gateway, limits={"questions": 20})
    gateway.create_task("--source", OTHER_SOURCE)
    asker = connect("tcp")

    asker.socket.sendall(b"".join(framed(query(f"n{n}.test").pack()) for n in range(1500)))

    for number in range(220):  # past the burst
        assert DNSRecord.parse(asker.take()).q.qname == f"n{number}.test"
    assert connect("tcp", OTHER_SOURCE).look_up("calm.test")
    gateway.stop()
    *answered, waiting = task.records(220, kind="dns")
    assert {record["outcome"] for record in answered} == {"ok"}
    assert_fields(waiting, reason="gateway_stopped", dropped=1500 - len(answered))


def test_a_full_table_displaces_nothing_and_has_room_for_raw_tcp(gateway, connect):
    task = start(gateway, {"host": "git.test:22", "protocol": "tcp"}, limits={"names": 16})
    gateway.create_task("--source", OTHER_SOURCE)
    asker, shared = connect(), "198.18.0.1"
    first = asker.look_up("first.test")

    given = ask_many(asker, [f"n{number}.test" for number in range(200)])

    assert list(given.values()).count(shared) == 200 - 13
    assert asker.look_up("first.test") == first
    assert asker.look_up("git.test") != shared
    assert connect(source=OTHER_SOURCE).look_up("n199.test") != shared
    assert "limits.names" in task.record(host="n199.test", address=shared)["detail"]


def break_log(gateway, task, asker):
    """Returns the function that mends it."""
    ask_many(asker, ["before.test"] * 20)  # so that the limit leaves room for standard error
    task.records(20)
    [file] = gateway.state_dir.glob("audit/*.jsonl")
    _, most = resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (file.stat().st_size, most))
    asker.look_up("before.test")
    wait_until(lambda: "refusing requests" in gateway.log, "the failure to be noticed")

    def mend():
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (most, most))
        wait_until(lambda: "takes records again" in gateway.log, "the recovery")

    return mend


def test_nothing_is_answered_while_the_log_fails(gateway, connect):
    task = start(gateway)
    asker = connect()
    mend = break_log(gateway, task, asker)

    asker.put(query("during.test").pack())
    stream = connect("tcp")
    stream.put(query("during.test").pack())
    assert stream.at_end()

    mend()
    for protocol in "udp", "tcp":
        assert_fields(task.record(host="during.test", protocol=protocol),
                      reason="audit_unavailable", rcode=None, address=None)
    assert asker.has_nothing_waiting()
    assert code(asker.ask("after.test")) == "NOERROR"


def has_read_all(asker):
    """Whether the queue of the socket that it sends to is empty."""
    address = "0100007F:%04X" % asker.socket.getpeername()[1]
    rows = [line.split() for line in Path("/proc/net/udp").read_text().splitlines()]
    return any(row[1] == address and row[4].endswith(":00000000") for row in rows)


def test_questions_are_only_counted_once_the_log_can_take_no_more(gateway, connect):
    task = start(gateway, workers=1)
    asker = connect()
    mend = break_log(gateway, task, asker)
    long = query([bytes(60)] * 4).pack()  # its record has over 1,400 bytes

    for _ in range(35):
        for _ in range(WINDOW):
            asker.put(long)
        wait_until(lambda: has_read_all(asker), "the questions to be read")

    mend()
    records = [each for each in gateway.final_records() if each["outcome"] != "ok"]
    assert count_questions(records) == 35 * WINDOW > len(records)
    assert {(each["task"], each["reason"]) for each in records} == {(task.id, "audit_unavailable")}


def test_questions_that_are_waiting_their_turn_when_the_task_ends_are_counted(gateway, connect):
    task = start(gateway, limits={"questions": 1})
    asker = connect("tcp")
    asker.socket.sendall(b"".join(framed(query(f"n{n}.test").pack()) for n in range(50)))
    asker.take()

    gateway.cli("task", "end", task.id)

    assert task.record(kind="dns", reason="task_ended")["dropped"] > 1
    assert count_questions(task.records(kind="dns")) == 50
