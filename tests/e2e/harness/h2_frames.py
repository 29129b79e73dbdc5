"""HTTP/2 frames and field blocks: written exactly as told, and read strictly.

As in messages.py, fields are text in Latin-1, so that each character is one byte.
"""

import re
import struct
from dataclasses import dataclass

import hpack
from hyperframe.frame import Frame

from .messages import TEXT, TOKEN, Malformed, Request, Response, pairs

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FRAME_HEADER_SIZE = 9
FRAME_SIZE = 16384
DEFAULT_WINDOW = 65535
LARGEST_WINDOW = (1 << 31) - 1

(DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE,
 CONTINUATION) = range(10)
END_STREAM = ACK = 0x1
END_HEADERS = 0x4
PADDED = 0x8

CONNECTION_FIELDS = {"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}


@dataclass(kw_only=True)
class H2Message:
    pseudo: dict  # the fields that begin with a colon, which are not among `fields`
    never_indexed: set  # the names of the fields that no table may hold
    ends_stream: bool  # whether the head itself was the last frame


@dataclass(kw_only=True)
class H2Request(H2Message, Request):
    pass


@dataclass(kw_only=True)
class H2Response(H2Message, Response):
    pass


def frame(kind, flags=0, stream_id=0, payload=b""):
    """A frame's bytes, whether or not they make sense."""
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream_id) + payload


def settings(values):
    return frame(SETTINGS, payload=b"".join(struct.pack(">HI", *one) for one in values.items()))


def window_update(stream_id, increment):
    return frame(WINDOW_UPDATE, 0, stream_id, struct.pack(">I", increment))


def rst_stream(stream_id, code):
    return frame(RST_STREAM, 0, stream_id, struct.pack(">I", code))


def goaway(last_stream_id, code):
    return frame(GOAWAY, payload=struct.pack(">II", last_stream_id, code))


def encodable(fields):
    return [(name.encode("latin-1"), str(value).encode("latin-1")) for name, value in pairs(fields)]


def block(fields):
    """A field block that uses no dynamic table, so that it is valid anywhere in a connection."""
    literals = [hpack.NeverIndexedHeaderTuple(*one) for one in encodable(fields)]
    return hpack.Encoder().encode(literals, huffman=False)


def headers(stream_id, encoded, end=False, size=FRAME_SIZE):
    """HEADERS for a field block, with a CONTINUATION for each further `size` bytes."""
    pieces = [encoded[start:start + size] for start in range(0, len(encoded) or 1, size)]
    flags = [0] * len(pieces)
    flags[0] |= END_STREAM if end else 0
    flags[-1] |= END_HEADERS
    return b"".join(frame(CONTINUATION if index else HEADERS, flags[index], stream_id, piece)
                    for index, piece in enumerate(pieces))


def lowered(fields):
    return [(name.lower(), value) for name, value in pairs(fields)]


def read_frame(wire):
    """The next frame, as hyperframe gives it, or None at a clean end."""
    if wire.at_end():
        return None
    parsed, length = Frame.parse_frame_header(memoryview(wire.read_exactly(FRAME_HEADER_SIZE)))
    if length > FRAME_SIZE:
        raise Malformed(f"a frame of {length} bytes")
    parsed.parse_body(memoryview(wire.read_exactly(length)))
    return parsed


def split_fields(decoded):
    """Checks what hpack has decoded, and returns the pseudo-fields and the others."""
    pseudo, fields = {}, []
    for name, value in ((name.decode("latin-1"), value.decode("latin-1"))
                        for name, value in decoded):
        well_formed = (re.fullmatch(f":?{TOKEN}", name) and name == name.lower()
                       and re.fullmatch(TEXT, value) and value == value.strip(" \t"))
        if not well_formed or name in CONNECTION_FIELDS or (name == "te" and value != "trailers"):
            raise Malformed(f"the field {name!r}: {value!r}")
        if not name.startswith(":"):
            fields.append((name, value))
        elif fields or name in pseudo:
            raise Malformed(f"{name} is late or repeated")
        else:
            pseudo[name] = value
    return pseudo, fields


def parse_head(decoded, ends_stream):
    pseudo, fields = split_fields(decoded)
    common = dict(version="HTTP/2", fields=fields, pseudo=pseudo, ends_stream=ends_stream,
                  never_indexed={one[0].decode() for one in decoded if not one.indexable})
    if set(pseudo) == {":status"}:
        return H2Response(status=int(pseudo[":status"]), phrase="", **common)
    if set(pseudo) == {":method", ":scheme", ":authority", ":path"}:
        return H2Request(method=pseudo[":method"], target=pseudo[":path"], **common)
    raise Malformed(f"a head with {pseudo}")


def parse_trailers(decoded, ends_stream):
    pseudo, fields = split_fields(decoded)
    if pseudo or not ends_stream:
        raise Malformed(f"a second head: {pseudo} {fields}")
    return fields
