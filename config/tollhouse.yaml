# A first configuration. Copy it to ~/.config/tollhouse/tollhouse.yaml, or name it with -c.
# docs/configuration.md has every key.

listen:
  proxy: 127.0.0.1:3128           # where sandboxes connect, as to an HTTP or SOCKS5 proxy or a base URL

# What each key is, and the only places that it may ever go. Defining one allows nothing.
secrets:
  openai:
    from: env:OPENAI_API_KEY      # read by `tollhouse serve`; or file:openai.key
    hosts: [api.openai.com]
    inject: bearer                # Authorization: Bearer KEY
    env: OPENAI_API_KEY           # in the sandbox, this variable holds a placeholder

# What a task may reach. Anything that no rule allows is refused.
policies:
  coding:
    allow:
      - host: api.openai.com
        methods: [POST]
        paths: [/v1/chat/completions, /v1/responses]
        secret: openai
        why: model calls
      - host: [pypi.org, files.pythonhosted.org, registry.npmjs.org]
        methods: read
        why: install packages, but publish none
      - host: github.com
        methods: read             # includes git clone and git fetch
        why: read public code
