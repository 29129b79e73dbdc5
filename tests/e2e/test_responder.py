"""What the DNS responder answers and records, over UDP and TCP."""

import socket
from ipaddress import ip_address, ip_network

import pytest
from dnslib import EDNS0, QTYPE, DNSQuestion, DNSRecord

from asking import OTHER_SOURCE, SOURCE, STRANGER, code, configuration, framed, query, start
from asking import connect_fixture  # noqa: F401
from harness import API_KEY_SOURCE, assert_fields

both = pytest.mark.parametrize("protocol", ["udp", "tcp"])


@both
def test_every_name_gets_a_stand_in_and_one_record(gateway, connect, protocol):
    gateway.start(configuration())
    task = gateway.create_task("--source", SOURCE, "--tenant", "acme")
    asker = connect(protocol)
    given = {(name, kind): ip_address(asker.look_up(name, kind))
             for name in ["api.test", "marker.denied.test", "_x.y", ("a" * 62 + ".") * 4 + "b"]
             for kind in ["A", "AAAA"]}

    assert len(set(given.values())) == len(gateway.final_records()) == 8
    for (name, kind), address in given.items():
        assert address in ip_network("198.18.0.0/15" if kind == "A" else "2001:2::/48")
        assert_fields(task.record(host=name, type=kind), kind="dns", address=str(address),
                      outcome="ok", rcode="NOERROR", protocol=protocol, tenant="acme",
                      policy="test", client="%s:%d" % asker.socket.getsockname(), detail=None)


def test_case_is_echoed_and_makes_no_difference(gateway, connect):
    task = start(gateway)
    reply = connect().ask("ApI.TeSt")

    assert str(reply.q.qname) == str(reply.a.rname) == "ApI.TeSt."
    assert (reply.header.aa, reply.header.ra, reply.header.rd, reply.a.ttl) == (1, 1, 1, 60)
    assert str(reply.a.rdata) == connect("tcp").look_up("api.test")
    assert len(task.records(2, host="api.test")) == 2


def test_localhost_is_loopback(gateway, connect):
    start(gateway)
    asker = connect()
    for name in "localhost", "app.LOCALHOST":
        assert (asker.look_up(name), asker.look_up(name, "AAAA")) == ("127.0.0.1", "::1")
    for name in "notlocalhost", "localhost.test":
        assert not ip_address(asker.look_up(name)).is_loopback


def test_the_range_can_be_chosen_and_a_family_left_out(gateway, connect):
    start(gateway, listen={"stand_in": "100.64.8.0/22"})
    asker = connect()
    assert ip_address(asker.look_up("api.test")) in ip_network("100.64.8.0/22")
    reply = asker.ask("api.test", "AAAA")
    assert (code(reply), reply.rr) == ("NOERROR", [])


def test_other_types_get_an_empty_answer(gateway, connect):
    task = start(gateway)
    asker = connect()
    cases = [("api.test", kind, kind) for kind in ["TXT", "MX", "SRV", "ANY", "AXFR", "PTR"]]
    cases += [("api.test", 64, "SVCB"), ("api.test", 65, "HTTPS"), ("api.test", 999, "TYPE999"),
              (".", "NS", "NS")]

    for name, kind, _ in cases:
        reply = asker.ask(name, kind)
        assert (code(reply), reply.rr, reply.auth, reply.ar) == ("NOERROR", [], [], [])

    for name, _, spelling in cases:
        assert_fields(task.record(type=spelling), host=name, outcome="ok", address=None)


@pytest.mark.parametrize("kind", ["A", "AAAA"])
def test_a_stand_in_leads_back_to_its_name_for_its_own_task_alone(gateway, connect, kind):
    start(gateway)
    gateway.create_task("--source", OTHER_SOURCE)
    asker, long_name = connect(), "a" * 63 + ".test"
    short, long = (ip_address(asker.look_up(name, kind)).reverse_pointer
                   for name in ["api.test", long_name])

    assert asker.look_up(short, "PTR") == "api.test."
    assert connect(source=OTHER_SOURCE).ask(short, "PTR").rr == []
    reply = asker.ask(long, "PTR")
    assert (reply.header.tc, reply.rr) == (1, [])
    assert connect("tcp").look_up(long, "PTR") == long_name + "."


def test_edns_is_spoken_in_version_0(gateway, connect):
    task = start(gateway)
    asker = connect()
    known, unknown = query("api.test"), query("later.test")
    known.add_ar(EDNS0(udp_len=4096, flags="do"))
    unknown.add_ar(EDNS0(version=1))

    reply = asker.exchange(known.pack())
    assert (len(reply.rr), reply.ar[0].rtype, reply.ar[0].edns_len) == (1, QTYPE.OPT, 1232)
    reply = asker.exchange(unknown.pack())
    assert (reply.rr, reply.ar[0].edns_rcode, reply.ar[0].edns_ver) == ([], 1, 0)
    assert_fields(task.record(host="later.test"), rcode="BADVERS", reason="bad_request")


def test_a_name_that_is_no_host_does_not_exist(gateway, connect):
    task = start(gateway)
    asker = connect()
    cases = {r"api\046test": [b"api.test"], r"a\000b.test": [b"a\0b", b"test"],
             r"\027\0912j.test": [b"\x1b[2J", b"test"], r"\195\169.test": ["é".encode(), b"test"],
             r"\042.test": [b"*", b"test"], "127.0.0.1": "127.0.0.1", "127.1": "127.1"}

    for name in cases.values():
        reply = asker.ask(name)
        assert (code(reply), reply.rr) == ("NXDOMAIN", [])

    for spelling in cases:
        assert_fields(task.record(host=spelling), outcome="denied", reason="bad_request",
                      rcode="NXDOMAIN", address=None)


@both
def test_a_malformed_query_gets_no_more_than_it_sent(gateway, connect, protocol):
    task = start(gateway)
    asker = connect(protocol)
    plain, two, update = query("api.test").pack(), query("api.test"), query("api.test")
    two.add_question(DNSQuestion("second.test"))
    update.header.opcode = 5
    cases = [(two.pack(), "FORMERR"), (update.pack(), "NOTIMP"), (plain[:-1], "FORMERR"),
             (plain[:12] + b"\xc0\x0c\0\1\0\1", "FORMERR"), (plain + bytes(9000), "FORMERR"),
             (plain[:-1] + b"\3", "NOTIMP")]

    for message, expected in cases:
        asker.put(message)
        data = asker.take()
        reply = DNSRecord.parse(data)
        assert (code(reply), reply.rr) == (expected, []) and len(data) <= len(message)

    assert asker.look_up("api.test")
    assert len(gateway.final_records()) == len(cases) + 1
    assert len(task.records(reason="bad_request", address=None)) == len(cases)


@both
@pytest.mark.parametrize("message", [query("api.test").reply().pack(), b"short", b""],
                         ids=["response", "short", "empty"])
def test_what_is_no_query_is_recorded_and_not_replied_to(gateway, connect, protocol, message):
    task = start(gateway)
    asker = connect(protocol)

    asker.put(message)

    assert_fields(task.record(), kind="dns", reason="bad_request", rcode=None)
    assert asker.at_end() if protocol == "tcp" else asker.has_nothing_waiting()


@both
def test_an_unknown_source_or_ended_task_is_refused(gateway, connect, protocol):
    task = start(gateway)
    gateway.cli("task", "end", task.id)

    for source in STRANGER, SOURCE:
        asker = connect(protocol, source)
        reply = asker.ask("api.test")

        assert (code(reply), reply.rr) == ("REFUSED", [])
        assert_fields(gateway.record(client="%s:%d" % asker.socket.getsockname()), kind="dns",
                      host="api.test", reason="no_task", rcode="REFUSED", task=None, address=None)


def test_a_connection_ends_with_its_task(gateway, connect):
    task = start(gateway)
    asker = connect("tcp")
    asker.look_up("api.test")
    gateway.cli("task", "end", task.id)
    assert asker.at_end()


@pytest.mark.parametrize("listener, source, to", [
    ("0.0.0.0:0", SOURCE, "127.0.5.3"), ("[::]:0", SOURCE, "127.0.5.3"), ("[::]:0", "::1", "::1")])
def test_a_wildcard_listener_replies_from_the_address_asked(gateway, connect, listener, source, to):
    gateway.start(configuration(listen={"dns": listener}))
    task = gateway.create_task("--source", source)
    assert connect(source=source, to=to).look_up("api.test") == task.record()["address"]


def test_tcp_takes_questions_however_they_are_split(gateway, connect):
    start(gateway)
    asker = connect("tcp")
    asker.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    message = framed(query("api.test").pack())

    for split in range(1, len(message)):  # the first reply shows that the piece has been read
        asker.socket.sendall(message + message[:split])
        first = asker.take()
        asker.socket.sendall(message[split:])
        assert asker.take() == first

    asker.socket.sendall(message * 3)
    asker.socket.shutdown(socket.SHUT_WR)
    assert [asker.take() for _ in range(3)] == [first] * 3 and asker.at_end()
    assert len(gateway.final_records()) == 2 * (len(message) - 1) + 3


def test_half_a_question_is_recorded_and_silence_is_not(gateway, connect):
    start(gateway, limits={"head_timeout": "1s"})
    silent, slow, leaving = (connect("tcp") for _ in range(3))
    for asker in slow, leaving:
        asker.socket.sendall(framed(query("api.test").pack())[:-1])
    leaving.socket.shutdown(socket.SHUT_WR)

    assert silent.at_end() and slow.at_end() and leaving.at_end()
    assert sorted((record["kind"], record["reason"]) for record in gateway.final_records()) == [
        ("dns", "bad_request"), ("dns", "client_closed")]


def test_a_token_or_placeholder_in_a_name_is_kept_nowhere(gateway, connect):
    secret = {"from": API_KEY_SOURCE, "hosts": ["api.test"], "env": "KEY", "inject": "bearer"}
    task = start(gateway, {"host": "api.test", "secret": "api"}, secrets={"api": secret})
    values = [task.token, task.env["KEY"]]
    for value in values:
        connect().look_up(f"{value.upper()}.leak.test")

    assert {record["host"] for record in gateway.final_records()} == {
        "[token].leak.test", "[placeholder].leak.test"}
    kept = b"".join(path.read_bytes() for path in gateway.state_dir.rglob("*") if path.is_file())
    assert not [value for value in values if value.encode() in kept.lower()]


def test_audit_show_gives_the_question_and_its_answer(gateway, connect):
    task = start(gateway)
    address = connect().look_up("api.test")
    task.record()
    assert f" DNS A api.test is {address}\n" in gateway.cli("audit", "show").stdout


def test_the_c_library_takes_its_answers(user_runner, dns):
    found = user_runner.run("getent", "ahostsv4", "Marker.Denied.Test").stdout.split()[0]
    assert found == user_runner.gateway.record(kind="dns", host="marker.denied.test")["address"]
    assert dns.questions == []
