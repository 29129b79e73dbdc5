# Debian's archive. Port 80 is open too: apt uses it by default, and checks signatures itself.
allow:
  - host: [deb.debian.org, cdn-fastly.deb.debian.org]
    methods: [GET, HEAD]
    paths: [/debian/**, /debian-security/**]
    why: download package lists and packages
  - host: security.debian.org
    methods: [GET, HEAD]
    why: download security updates
