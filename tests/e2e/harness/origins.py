"""The origins of one test."""

import contextlib

from .h2_origin import H2Origin
from .origin import Origin


class Origins:
    """Starts origins, whose names then resolve. `options` are those of Origin or H2Origin."""

    def __init__(self, pki, dns):
        self._pki, self._dns = pki, dns
        self._started = contextlib.ExitStack()

    def http(self, name="api.test", handler=None, **options):
        return self._add(Origin(name, handler, **options))

    def https(self, name="api.test", handler=None, certificate=None, **options):
        """By default its certificate is for `name`, and the gateway trusts it."""
        return self.http(name, handler, certificate=certificate or self._pki.issue(name), **options)

    def h2c(self, name="api.test", handler=None, **options):
        """HTTP/2 in cleartext."""
        return self._add(H2Origin(name, handler, **options))

    def h2(self, name="api.test", handler=None, certificate=None, **options):
        """HTTP/2 over TLS, with a certificate as for https()."""
        return self.h2c(name, handler, certificate=certificate or self._pki.issue(name), **options)

    def stop(self):
        self._started.close()

    def _add(self, origin):
        self._started.callback(origin.stop)
        self._dns.set(origin.name, origin.address)
        return origin
