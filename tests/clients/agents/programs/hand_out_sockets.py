"""Answers each byte on standard input, a Unix socket, with a TCP socket of this namespace."""

import socket

channel = socket.socket(fileno=0)
while channel.recv(1):
    with socket.socket() as made:
        socket.send_fds(channel, [b"s"], [made.fileno()])
