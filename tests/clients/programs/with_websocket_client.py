import os
import sys

import websocket

peer = websocket.create_connection(sys.argv[1], subprotocols=["echo"],
                                   header={"Authorization": f"Bearer {os.environ['API_KEY']}"})
print(peer.subprotocol)
print(peer.recv())
peer.send("café")
print(peer.recv())
noise = os.urandom(200_000)
peer.send_binary(noise)
print("same" if peer.recv() == noise else "different")
peer.close()
