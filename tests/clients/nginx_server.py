"""A real nginx, on loopback, that logs what it was sent."""

import json
import os
import socket
import subprocess

from harness import PATIENCE, wait_until
from servers import find_server

ALLOWED, REFUSED = "api.test", "other.test"

CONFIGURATION = """
daemon off;
%(user)s
pid nginx.pid;
events {}
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    log_format seen escape=json
        '{"method": "$request_method", "target": "$request_uri", "status": $status,'
        ' "authorization": "$http_authorization", "connection": $connection,'
        ' "protocol": "$server_protocol"}';
    access_log access.log seen;
    types { text/html html; text/plain txt; application/json json; }
    client_max_body_size 0;
    proxy_http_version 1.1;
    proxy_buffering off;
    proxy_request_buffering off;
    server {
        listen 127.0.0.1:%(http)d %(http_version)s;
        listen 127.0.0.1:%(https)d ssl %(https_version)s;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate "%(certificate)s";
        ssl_certificate_key "%(key)s";
        root site;
        %(directives)s
    }
}
"""


class Nginx:
    """Serves the files in `site` under both names, over HTTPS and HTTP."""

    def __init__(self, directory, pki):
        self.site = directory / "site"
        self.site.mkdir()
        self._directory = directory
        self._certificate = pki.issue(ALLOWED, REFUSED)
        self._listeners = {scheme: socket.create_server(("127.0.0.1", 0))
                           for scheme in ("https", "http")}
        self.ports = {scheme: listener.getsockname()[1]
                      for scheme, listener in self._listeners.items()}
        self._process = None

    def url(self, path="/", host=ALLOWED, scheme="https"):
        return f"{scheme}://{host}:{self.ports[scheme]}{path}"

    def start(self, directives="", authorization=None, http2=None):
        """With `authorization`, a request that has any other value in that field gets 401.

        `http2` names a scheme: "https" then offers both versions, and "http" speaks only HTTP/2.
        """
        if authorization:
            directives += f' if ($http_authorization != "{authorization}") {{ return 401; }}'
        (self._directory / "nginx.conf").write_text(CONFIGURATION % {
            **self.ports, "certificate": self._certificate.cert_file,
            "key": self._certificate.key_file, "directives": directives,
            **{f"{scheme}_version": "http2" if scheme == http2 else "" for scheme in self.ports},
            # Started by root, the worker would become nobody, who cannot read pytest's files.
            "user": "user root;" if os.geteuid() == 0 else ""})
        # nginx adopts the sockets named in $NGINX, so no other test can take the ports meanwhile.
        descriptors = [listener.fileno() for listener in self._listeners.values()]
        for descriptor in descriptors:
            os.set_blocking(descriptor, False)
        self._process = subprocess.Popen(
            [find_server("nginx", "/usr/sbin/nginx"), "-p", self._directory, "-c", "nginx.conf",
             "-e", "stderr"],
            env={"NGINX": "".join(f"{descriptor};" for descriptor in descriptors)},
            stdin=subprocess.DEVNULL, pass_fds=descriptors)
        wait_until(self._is_ready, "nginx to start")

    def requests(self, count=1):
        """Waits until at least `count` requests are logged, and returns all of them."""
        wait_until(lambda: len(self._logged()) >= count, f"nginx to log {count} requests")
        return self._logged()

    def all_requests(self):
        """Stops nginx, so that the log is complete, and returns it."""
        self.stop()
        return self._logged()

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(PATIENCE)
        for listener in self._listeners.values():
            listener.close()

    def _is_ready(self):
        assert self._process.poll() is None, "nginx did not start"
        return (self._directory / "nginx.pid").exists()

    def _logged(self):
        lines = (self._directory / "access.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]
