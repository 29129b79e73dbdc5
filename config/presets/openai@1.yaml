# The OpenAI API: model calls, but no files, batches, stored responses or administration.
secret:
  from: env:OPENAI_API_KEY
  hosts: [api.openai.com:443]
  inject: bearer
  env: [OPENAI_API_KEY, CODEX_API_KEY]
allow:
  - host: api.openai.com:443
    methods: [POST]
    paths:
      - /v1/chat/completions
      - /v1/embeddings
      - /v1/responses
      - /v1/responses/compact
      - /v1/responses/input_tokens
    secret: openai
    why: call a model, shorten a conversation, and count a prompt's tokens
  - host: api.openai.com:443
    methods: [GET]
    paths: [/v1/responses]
    secret: openai
    why: call a model over a WebSocket, as Codex does
  - host: api.openai.com:443
    methods: [GET]
    paths: [/v1/models, /v1/models/*]
    secret: openai
    why: list the models
