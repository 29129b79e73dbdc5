"""with_grpc.py URL SCENARIO...: calls grpc_server.py on one channel, and prints each result."""

import os
import queue
import sys

import grpc

OPTIONS = {"metadata": [("authorization", f"Bearer {os.environ['API_KEY']}")], "timeout": 20}
WORDS = [b"one", b"two", b"three"]


def unary(channel):
    request = os.urandom(3 << 20)  # more than any first window
    reply, call = channel.unary_unary("/test.Words/Echo").with_call(request, **OPTIONS)
    return reply == request, dict(call.trailing_metadata())


def failing(channel):
    return channel.unary_unary("/test.Words/Fail")(b"", **OPTIONS)


def server_streaming(channel):
    return list(channel.unary_stream("/test.Words/Split")(b" ".join(WORDS), **OPTIONS))


def client_streaming(channel):
    return channel.stream_unary("/test.Words/Join")(iter(WORDS), **OPTIONS)


def both_streaming(channel):
    """Each word is sent only once the last has been answered."""
    outbox, heard = queue.Queue(), []
    replies = channel.stream_stream("/test.Words/Chat")(iter(outbox.get, None), **OPTIONS)
    for word in WORDS:
        outbox.put(word)
        heard.append(next(replies))
    outbox.put(None)
    return heard + list(replies)


def cancelling(channel):
    replies = channel.unary_stream("/test.Words/Watch")(b"", metadata=OPTIONS["metadata"])
    next(replies)
    replies.cancel()
    return channel.unary_unary("/test.Words/AwaitWatch")(b"", **OPTIONS)


def open_channel(url):
    scheme, _, target = url.partition("://")
    if scheme == "https":
        return grpc.secure_channel(target, grpc.ssl_channel_credentials())
    return grpc.insecure_channel(target)


status = 0
with open_channel(sys.argv[1]) as shared:
    for scenario in sys.argv[2:]:
        try:
            print(globals()[scenario](shared))
        except grpc.RpcError as error:
            print(f"{error.code().name}: {error.details()}")
            status = 1
sys.exit(status)
