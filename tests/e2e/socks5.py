"""The client's side of SOCKS5, written exactly as told."""

import ipaddress
import struct

from harness import assert_fields

NO_LOGIN, GSSAPI, LOGIN, NO_METHOD = 0, 1, 2, 0xFF
CONNECT, BIND, UDP_ASSOCIATE = 1, 2, 3
SUCCEEDED, FAILURE, NOT_ALLOWED, HOST_UNREACHABLE, CONNECTION_REFUSED = 0, 1, 2, 4, 5
TIME_EXPIRED, BAD_COMMAND, BAD_ADDRESS_TYPE = 6, 7, 8

LOGIN_CHOSEN, LOGIN_GOOD, LOGIN_BAD = b"\x05\x02", b"\x01\x00", b"\x01\x01"
NO_LOGIN_CHOSEN, NOTHING_CHOSEN = b"\x05\x00", b"\x05\xff"


def counted(data):
    return bytes([len(data)]) + data


def greeting(*methods):
    return b"\x05" + counted(bytes(methods))


def login(user, password):
    return b"\x01" + counted(user.encode()) + counted(password.encode())


def request(host, port, command=CONNECT):
    """`host` is sent as a name, unless it is an ipaddress object."""
    if isinstance(host, str):
        target = b"\x03" + counted(host.encode())
    else:
        target = (b"\x01" if host.version == 4 else b"\x04") + host.packed
    return bytes([5, command, 0]) + target + struct.pack(">H", port)


def reply(code):
    return bytes([5, code, 0, 1]) + bytes(6)


def log_in(task, client=None):
    """A connection that is past the login."""
    client = client or task.gateway.client()
    client.send(greeting(NO_LOGIN, LOGIN))
    assert client.read_exactly(2) == LOGIN_CHOSEN
    client.send(login(task.id, task.token))
    assert client.read_exactly(2) == LOGIN_GOOD
    return client


def connect(client, origin, host=None):
    """Has a CONNECT accepted, to `host` if that is not the origin's name. Returns the client."""
    client.send(request(host or origin.name, origin.port))
    assert client.read_exactly(len(reply(SUCCEEDED))) == reply(SUCCEEDED)
    client.authority = origin.authority
    return client


def open_to(task, origin, address=None):
    """Like Task.open(), and by `address` if that is given."""
    client = connect(log_in(task), origin, address and ipaddress.ip_address(address))
    if origin.tls_context:
        client.start_tls(origin.name)
    return client


def assert_ends(client, answer, gateway, reason, *origins, **fields):
    """`answer` is the last that the client gets, and this is the only record."""
    assert client.read_to_end() == answer
    client.close()
    gateway.records()
    [record] = gateway.final_records()
    assert_fields(record, kind="tunnel", via="socks5", reason=reason, **fields)
    assert record["detail"]
    for origin in origins:
        origin.assert_never_dialled()
    return record
