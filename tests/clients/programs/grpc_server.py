"""grpc_server.py [CERTIFICATE KEY]: a service of raw bytes, which logs its port and each call."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

watch_ended = threading.Event()


def log(**event):
    os.write(sys.stdout.fileno(), (json.dumps(event) + "\n").encode())


def echo(request, context):
    context.set_trailing_metadata([("checksum-bin", b"\x00\xff")])
    return request


def fail(request, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no café here")


def split(request, context):
    yield from request.split()


def join(requests, context):
    return b" ".join(requests)


def chat(requests, context):
    for request in requests:
        yield request.upper()


def watch(request, context):
    """Never ends unless it is cancelled."""
    context.add_callback(watch_ended.set)
    yield b"watching"
    watch_ended.wait()


def await_watch(request, context):
    watch_ended.wait()
    return b"the watch has ended"


class Service(grpc.GenericRpcHandler):
    METHODS = {
        "/test.Words/Echo": grpc.unary_unary_rpc_method_handler(echo),
        "/test.Words/Fail": grpc.unary_unary_rpc_method_handler(fail),
        "/test.Words/Split": grpc.unary_stream_rpc_method_handler(split),
        "/test.Words/Join": grpc.stream_unary_rpc_method_handler(join),
        "/test.Words/Chat": grpc.stream_stream_rpc_method_handler(chat),
        "/test.Words/Watch": grpc.unary_stream_rpc_method_handler(watch),
        "/test.Words/AwaitWatch": grpc.unary_unary_rpc_method_handler(await_watch),
    }

    def service(self, call):
        log(method=call.method, authorization=dict(call.invocation_metadata).get("authorization"))
        return self.METHODS.get(call.method)


server = grpc.server(ThreadPoolExecutor(4), [Service()], options=[("grpc.so_reuseport", 0)])
if sys.argv[1:]:
    certificate, key = (Path(name).read_bytes() for name in sys.argv[1:])
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)]))
else:
    port = server.add_insecure_port("127.0.0.1:0")
server.start()
log(port=port)
server.wait_for_termination()
