# Docker Hub, for pulling. A token may be for pushing too, but no request that pushes is allowed.
allow:
  - host: [registry-1.docker.io:443, index.docker.io:443]
    methods: [GET, HEAD]
    paths: [/v2/**]
    why: pull images
  - host: auth.docker.io:443
    methods: [GET, POST]
    paths: [/token]
    why: get the token that even an anonymous pull needs
  - host: [production.cloudfront.docker.com:443, production.cloudflare.docker.com:443]
    methods: [GET, HEAD]
    why: download the layers that the registry redirects to
