"""websocket_server.py [CERTIFICATE KEY]: greets, then echoes. Logs its port and each connection."""

import asyncio
import json
import ssl
import sys

import websockets


def log(**event):
    print(json.dumps(event), flush=True)


async def log_request(path, fields):
    log(path=path, authorization=fields.get("Authorization"))


async def converse(peer):
    await (await peer.ping())
    await peer.send(["hel", "lo"])  # one message in fragments
    async for message in peer:
        await peer.send(message)
    log(close_code=peer.close_code, extensions=[extension.name for extension in peer.extensions])


async def serve():
    context = None
    if sys.argv[1:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[1:])
    server = await websockets.serve(converse, "127.0.0.1", 0, ssl=context, subprotocols=["echo"],
                                    process_request=log_request)
    log(port=server.sockets[0].getsockname()[1])
    await server.serve_forever()


asyncio.run(serve())
