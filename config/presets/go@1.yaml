# Go's module mirror and checksum database.
allow:
  - host: proxy.golang.org:443
    methods: [GET, HEAD]
    why: find and download modules and toolchains
  - host: sum.golang.org:443
    methods: [GET, HEAD]
    why: verify modules
  # Anyone can have a bucket on this host, so only the mirror's own is open.
  - host: storage.googleapis.com:443
    methods: [GET, HEAD]
    paths: [/proxy-golang-org-prod/**]
    why: download the large modules that the mirror redirects to
