# crates.io, for Cargo's sparse index. The API on crates.io itself, which publishes, is left out.
allow:
  - host: index.crates.io:443
    methods: [GET, HEAD]
    why: find crates
  - host: static.crates.io:443
    methods: [GET, HEAD]
    paths: [/crates/**]
    why: download crates
