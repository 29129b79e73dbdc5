"""A DNS server, over UDP, that answers from a table and records every question."""

import socket
import threading

from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSRecord

DATAGRAM_SIZE = 4096


def bind_udp_and_tcp():
    """Two sockets on one port. A port that is free for one protocol may be taken for the other."""
    while True:
        udp, tcp = socket.socket(type=socket.SOCK_DGRAM), socket.socket()
        tcp.bind(("127.0.0.1", 0))
        try:
            udp.bind(tcp.getsockname())
            return udp, tcp
        except OSError:
            udp.close()
            tcp.close()


class DnsServer:
    """`address` is for upstream.resolvers. `questions` holds (name, type), as ("a.test", "A").

    A name that is not set gets NXDOMAIN. For anything else, replace `answer` with a function
    from a dnslib query to its reply, or to None for silence. `tcp_socket` has the same port, for a
    test to listen on.
    """

    def __init__(self):
        self.questions = []
        self._table = {}
        self._stopping = False
        self._socket, self.tcp_socket = bind_udp_and_tcp()
        self.address = "127.0.0.1:%d" % self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def set(self, name, *addresses, ttl=60):
        """Replaces the name's IPv4 and IPv6 addresses."""
        self._table[name.lower()] = (addresses, ttl)

    def answer(self, query):
        reply = query.reply()
        name, kind = self._question(query)
        if name not in self._table:
            reply.header.rcode = RCODE.NXDOMAIN
            return reply
        addresses, ttl = self._table[name]
        for address in addresses:
            if kind == ("AAAA" if ":" in address else "A"):
                data = AAAA(address) if kind == "AAAA" else A(address)
                reply.add_answer(RR(query.q.qname, query.q.qtype, rdata=data, ttl=ttl))
        return reply

    def stop(self):
        self._stopping = True
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()
        self.tcp_socket.close()

    @staticmethod
    def _question(query):
        return str(query.q.qname).rstrip(".").lower(), QTYPE[query.q.qtype]

    def _serve(self):
        while True:
            packet, sender = self._socket.recvfrom(DATAGRAM_SIZE)
            if self._stopping:
                return
            query = DNSRecord.parse(packet)
            self.questions.append(self._question(query))
            if (reply := self.answer(query)) is not None:
                self._socket.sendto(reply.pack(), sender)
