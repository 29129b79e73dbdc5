# The Anthropic API: model calls, but no files, batches, skills or administration.
secret:
  from: env:ANTHROPIC_API_KEY
  hosts: [api.anthropic.com:443]
  inject: [header:X-Api-Key, bearer]    # clients differ
  env: ANTHROPIC_API_KEY
allow:
  - host: api.anthropic.com:443
    methods: [POST]
    paths: [/v1/messages, /v1/messages/count_tokens]
    secret: anthropic
    why: call a model, and count a prompt's tokens
  - host: api.anthropic.com:443
    methods: [GET]
    paths: [/v1/models, /v1/models/*]
    secret: anthropic
    why: list the models
  - host: api.anthropic.com:443
    methods: [GET, HEAD]
    paths: [/api/hello]
    why: Claude Code's check that it is online
  - host: platform.claude.com:443
    methods: [GET]
    paths: [/v1/oauth/hello]
    why: Claude Code's check that it is online
