"""A SOCKS5 target that is a bare address takes its name from the SNI or Host, unless a rule names
it. The client's address is then not dialled."""

import ssl
from ipaddress import ip_address

import pytest

import socks5
from entrances import curl
from harness import API_KEY, API_KEY_SOURCE, assert_fields, assert_refused
from ways import echo

CLAIMED = "127.0.0.9"


@pytest.fixture
def decoy_beside(origins):
    """Starts a server at the address that the client asks for, on an origin's port."""
    return lambda origin: origins.http("decoy.test", address=CLAIMED, port=origin.port)


def accepted(task, origin):
    return socks5.connect(socks5.log_in(task), origin, ip_address(CLAIMED))


@pytest.mark.parametrize("scheme", ["https", "http"])
@pytest.mark.parametrize("address", [CLAIMED, f"::ffff:{CLAIMED}", "::1"])
def test_the_name_is_judged_and_dialled(gateway, origins, decoy_beside, scheme, address):
    api = getattr(origins, scheme)()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(addresses=["127.0.0.0/8"]))
    client = socks5.open_to(task, api, address)

    assert [client.get(path).body for path in ["/1", "/2"]] == [b"ok", b"ok"]

    decoy.assert_never_dialled()
    task.records(2)
    for record in gateway.final_records():
        assert_fields(record, kind="request", via="socks5", host="api.test", port=api.port,
                      address="127.0.0.1", scheme=scheme, outcome="ok")


def test_curl_that_looks_the_name_up_itself_gets_the_secret(gateway, origins, decoy_beside):
    api = origins.https()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(secret="api"),
                         secrets={"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"]}})

    curl(gateway, "--socks5", "%s:%d" % gateway.address, "-U", f"{task.id}:{task.token}",
         "--resolve", f"{api.authority}:{CLAIMED}", api.url())

    assert api.requests[0].get("Authorization") == f"Bearer {API_KEY}"
    decoy.assert_never_dialled()


@pytest.mark.parametrize("scheme", ["https", "http"])
@pytest.mark.parametrize("name, reason", [("other.test", "not_allowed"),
                                          ("bad.test", "denied_by_rule")])
def test_a_refused_name_gets_its_403(gateway, origins, dns, decoy_beside, scheme, name, reason):
    api = getattr(origins, scheme)()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(), deny=["bad.test"])
    client = accepted(task, api)
    if scheme == "https":
        client.start_tls(name)

    response = client.get("/", {"Host": f"{name}:{api.port}"})

    assert_refused(response, reason, task, api, decoy, host=name, via="socks5")
    assert dns.questions == []


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_the_first_name_stays_the_connections(gateway, origins, scheme):
    api = getattr(origins, scheme)()
    other = getattr(origins, scheme)("other.test", address="127.0.0.2", port=api.port)
    task = gateway.allow(api.rule(), other.rule())
    client = socks5.open_to(task, api, CLAIMED)
    assert client.get("/").status == 200

    assert_refused(client.get("/", {"Host": other.authority}), "host_mismatch", task, other)


def test_a_host_cannot_change_the_port(gateway, origins):
    api, other = origins.http(), origins.http("other.test")
    task = gateway.allow(api.rule(), other.rule())

    response = accepted(task, api).get("/", {"Host": other.authority})

    assert_refused(response, "host_mismatch", task, api, other)


def test_with_no_name_the_address_is_refused(gateway, origins, decoy_beside):
    api = origins.https()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(addresses=["127.0.0.0/8"]))

    with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
        accepted(task, api).start_tls(None)
    assert_fields(task.record(), reason="not_allowed", host=CLAIMED)

    response = accepted(task, api).get("/", {"Host": f"{CLAIMED}:{api.port}"})
    assert_refused(response, "not_allowed", task, api, decoy, host=CLAIMED)


def test_a_port_that_no_rule_allows_is_refused_at_once(gateway, origins):
    api, decoy = origins.https(), origins.http("decoy.test", address=CLAIMED)
    task = gateway.allow(api.rule(host="api.test:1"))
    client = socks5.log_in(task)

    client.send(socks5.request(ip_address(CLAIMED), decoy.port))

    socks5.assert_ends(client, socks5.reply(socks5.NOT_ALLOWED), gateway, "not_allowed", api, decoy,
                       host=CLAIMED, task=task.id)


def test_a_denied_address_takes_no_name(gateway, origins, decoy_beside):
    api = origins.https()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(), deny=[CLAIMED])
    client = socks5.log_in(task)

    client.send(socks5.request(ip_address(CLAIMED), api.port))

    socks5.assert_ends(client, socks5.reply(socks5.NOT_ALLOWED), gateway, "denied_by_rule", api,
                       decoy, host=CLAIMED)


def test_an_http_connect_takes_no_name(gateway, origins):
    api = origins.https()
    task = gateway.allow(api.rule())

    assert_refused(task.client().connect(f"{CLAIMED}:{api.port}"), "not_allowed", task, api)


@pytest.mark.parametrize("protocol", ["tls", "tcp"])
def test_a_tunnel_goes_to_the_server_name(gateway, origins, pki, decoy_beside, protocol):
    api = origins.https()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(protocol=protocol))
    client = accepted(task, api)

    client.start_tls("api.test", client.tls_context(pki.cert_file))
    assert client.get("/").body == b"ok"
    client.close()

    assert_fields(task.record(), kind="tunnel", via="socks5", host="api.test", protocol=protocol,
                  address="127.0.0.1")
    decoy.assert_never_dialled()


def test_cleartext_does_not_pass_a_tls_rule(gateway, origins, decoy_beside):
    api = origins.http()
    decoy = decoy_beside(api)
    task = gateway.allow(api.rule(protocol="tls"))
    client = accepted(task, api)

    client.send(client.format("GET", "/"))
    client.read_until_closed()

    assert_fields(task.record(), outcome="denied")
    api.assert_received_nothing()
    decoy.assert_never_dialled()


@pytest.mark.parametrize("opening", [b"", b"SSH-2.0-client\r\n", b"\0\0\0\x08\x04\xd2\x16\x2f"],
                         ids=["silence", "ssh", "postgres"])
def test_a_protocol_with_no_name_in_it_goes_nowhere(gateway, origins, decoy_beside, opening):
    server = origins.http(script=lambda peer: peer.send(b"SSH-2.0-server\r\n"))
    decoy = decoy_beside(server)
    task = gateway.allow(server.rule(protocol="tcp"), limits={"handshake_timeout": "1s"})
    client = accepted(task, server)

    client.send(opening)

    assert b"SSH" not in client.read_until_closed()
    assert_fields(task.record(), outcome="denied", via="socks5")
    server.assert_never_dialled()
    decoy.assert_never_dialled()


@pytest.mark.parametrize("address", [CLAIMED, "::1"])
@pytest.mark.parametrize("form", [ip_address, str], ids=["binary", "text"])
def test_an_address_that_a_rule_names_is_dialled(gateway, origins, address, form):
    server = origins.http(address, address=address,
                          script=lambda peer: (peer.send(b"hello"), echo(peer)))
    task = gateway.allow({"host": server.authority, "protocol": "tcp"})

    with socks5.connect(socks5.log_in(task), server, form(address)) as client:
        assert client.read_exactly(5) == b"hello"

    assert_fields(task.record(), host=address, address=address, protocol="tcp")


def test_a_tcp_rule_for_other_addresses_does_not_stop_the_naming(gateway, origins):
    api = origins.http()
    task = gateway.allow(
        api.rule(), {"host": f"*:{api.port}", "protocol": "tcp", "addresses": ["127.0.0.64/30"]})

    assert accepted(task, api).get("/").body == b"ok"
