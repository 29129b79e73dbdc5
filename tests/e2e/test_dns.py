"""What the gateway asks its resolver, and what it does with the answers."""

import socket
import struct

import pytest
from dnslib import CNAME, QTYPE, RCODE, RR, A, DNSRecord

from harness import PATIENCE, Wire, assert_fields, assert_refused, reply, wait_until

# A pooled connection would spare the next request its lookup.
CLOSING = reply(fields={"Connection": "close"})


def allow(gateway, *addresses, **config):
    """Every name under .test, through one worker and so one cache."""
    rule = {"host": "*.test:*", "addresses": list(addresses or ["127.0.0.0/8", "::1/128"])}
    return gateway.allow(rule, workers=1, **config)


def override(dns, choose):
    """`choose(query, reply)` returns what to send in place of the table's reply."""
    usual = dns.answer
    dns.answer = lambda query: choose(query, usual(query))


def test_a_denied_name_is_never_looked_up(gateway, origins, dns):
    allowed, denied = origins.http("api.test"), origins.http("marker.denied.test")
    unlisted = origins.http("marker.example")
    task = gateway.allow({"host": "*.test:*", "addresses": ["127.0.0.1"]}, deny=["*.denied.test"])

    for origin, reason in [(denied, "denied_by_rule"), (unlisted, "not_allowed")]:
        assert_refused(task.request(origin), reason, task, origin)
        assert_refused(task.client().connect(origin.authority), reason, task, origin)
    assert task.request(allowed).status == 200

    assert {name for name, _ in dns.questions} == {"api.test"}


def test_exactly_the_name_is_asked_for(gateway, origins, dns, tmp_path):
    origin = origins.http("short.corp.test")
    (tmp_path / "aliases").write_text("short short.corp.test\n")
    gateway.env.update(LOCALDOMAIN="corp.test", HOSTALIASES=str(tmp_path / "aliases"))
    task = gateway.allow({"host": "*:*", "addresses": ["127.0.0.1"]})

    for name in ["short", "localhost"]:  # a resolver of the operator's replaces /etc/hosts too
        response = task.client().get(f"http://{name}:{origin.port}/")
        assert_refused(response, "dns_failed", task, origin)

    assert {name for name, _ in dns.questions} == {"short", "localhost"}


def test_an_answer_is_reused_while_its_ttl_lasts(gateway, origins, dns):
    origin = origins.http(handler=CLOSING)
    task = allow(gateway)
    assert task.request(origin).status == 200

    dns.set(origin.name, "127.0.0.2")

    assert task.request(origin).status == 200
    assert [record["address"] for record in task.records(2)] == ["127.0.0.1"] * 2


@pytest.mark.parametrize("ttl", [0, 1])
def test_a_name_that_moves_is_followed(gateway, origins, dns, ttl):
    old = origins.http(handler=CLOSING)
    new = origins.http(handler=CLOSING, address="127.0.0.2", port=old.port)
    dns.set(old.name, old.address, ttl=ttl)
    task = allow(gateway)
    assert task.request(old).status == 200

    dns.set(old.name, new.address)

    wait_until(lambda: task.request(new).status == 200 and new.requests, "the new address")
    assert ttl or len(old.requests) == 1


def test_the_ttl_of_an_alias_counts(gateway, origins, dns):
    old = origins.http(handler=CLOSING)
    new = origins.http(handler=CLOSING, address="127.0.0.2", port=old.port)
    targets = [old.address]

    def through_alias(query):
        answer = query.reply()
        answer.add_answer(RR(query.q.qname, QTYPE.CNAME, rdata=CNAME("cdn.example"), ttl=0))
        if query.q.qtype == QTYPE.A:
            answer.add_answer(RR("cdn.example", QTYPE.A, rdata=A(targets[-1]), ttl=300))
        return answer

    dns.answer = through_alias
    task = allow(gateway)
    assert task.request(old).status == 200
    targets.append(new.address)

    assert task.request(new).status == 200
    assert (len(old.requests), len(new.requests)) == (1, 1)


@pytest.mark.parametrize("live", ["127.0.0.4", "::1"])
def test_the_next_address_is_tried_when_one_refuses(gateway, origins, dns, live):
    origin = origins.http(address=live)
    dns.set(origin.name, "127.0.0.2", "127.0.0.3", live)
    task = allow(gateway)

    with socket.socket() as first, socket.socket() as second:  # bound, and so nobody else's
        first.bind(("127.0.0.2", origin.port))
        second.bind(("127.0.0.3", origin.port))
        assert task.request(origin).status == 200

    assert_fields(task.record(), address=live, outcome="ok")


def test_a_refused_address_is_skipped(gateway, origins, dns):
    good = origins.http()
    bad = origins.http(address="127.0.0.2", port=good.port)
    dns.set(good.name, bad.address, good.address)

    assert allow(gateway, good.address).request(good).status == 200
    bad.assert_never_dialled()


def test_a_name_that_turns_to_a_refused_address_is_refused(gateway, origins, dns):
    good = origins.http(handler=CLOSING)
    bad = origins.http(address="127.0.0.2", port=good.port)
    dns.set(good.name, good.address, ttl=0)
    task = allow(gateway, good.address)
    assert task.request(good).status == 200

    dns.set(good.name, bad.address, ttl=0)

    assert_refused(task.request(good), "address_refused", task, bad)
    bad.assert_never_dialled()


@pytest.mark.parametrize("code, cause", [
    (RCODE.NXDOMAIN, "does not exist"), (RCODE.NOERROR, "has no address"),
    (RCODE.SERVFAIL, "servers failed"), (RCODE.REFUSED, "refused"),
])
def test_a_failed_lookup_says_why_and_is_soon_forgotten(gateway, origins, dns, code, cause):
    origin, usual = origins.http(), dns.answer

    def fail(query):
        answer = query.reply()
        answer.header.rcode = code
        return answer

    dns.answer = fail
    task = allow(gateway)

    record = assert_refused(task.request(origin), "dns_failed", task, origin, address=None)

    assert cause in record["detail"]
    dns.answer = usual
    wait_until(lambda: task.request(origin).status == 200, "the name to be asked for again")


@pytest.mark.parametrize("silent, address", [(QTYPE.AAAA, "127.0.0.1"), (QTYPE.A, "::1")])
def test_one_family_is_enough(gateway, origins, dns, silent, address):
    origin = origins.http(address=address)
    override(dns, lambda query, answer: None if query.q.qtype == silent else answer)

    assert allow(gateway).request(origin).status == 200


def test_an_unanswered_name_holds_up_no_other(gateway, origins, dns):
    slow, quick = origins.http("slow.test"), origins.http("quick.test")
    withheld = {"slow.test."}
    override(dns, lambda query, answer: None if str(query.q.qname) in withheld else answer)
    task = allow(gateway)
    waiting = task.client()
    waiting.send(waiting.format("GET", slow.url()))
    wait_until(lambda: ("slow.test", "A") in dns.questions, "the question")

    assert task.request(quick).status == 200

    slow.assert_never_dialled()
    withheld.clear()
    assert waiting.read_response().status == 200


def test_a_silent_resolver_fails_the_request_at_its_deadline(gateway, origins, dns):
    origin = origins.http()
    dns.answer = lambda query: None
    task = allow(gateway, limits={"resolve_timeout": "200ms"})

    record = assert_refused(task.request(origin), "dns_failed", task, origin)

    assert "resolve_timeout" in record["detail"]


def test_a_second_resolver_stands_in_for_a_silent_one(gateway, origins, dns):
    origin = origins.http()
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as silent:
        silent.bind(("::1", 0))
        silent.settimeout(PATIENCE)
        resolvers = [f"[::1]:{silent.getsockname()[1]}", dns.address]

        assert allow(gateway, upstream={"resolvers": resolvers}).request(origin).status == 200
        assert DNSRecord.parse(silent.recv(512)).q.qname == origin.name


def test_a_truncated_answer_is_fetched_over_tcp(gateway, origins, dns):
    origin, usual = origins.http(), dns.answer

    def truncate(query, answer):
        answer.header.tc, answer.rr = bool(answer.rr), []
        return answer

    override(dns, truncate)
    with dns.tcp_socket as listener:
        listener.listen()
        listener.settimeout(PATIENCE)
        client = allow(gateway).client()
        client.send(client.format("GET", origin.url()))

        with Wire(listener.accept()[0]) as wire:
            [length] = struct.unpack("!H", wire.read_exactly(2))
            answer = usual(DNSRecord.parse(wire.read_exactly(length))).pack()
            wire.send(struct.pack("!H", len(answer)) + answer)
            assert client.read_response().status == 200
