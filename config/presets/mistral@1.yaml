# The Mistral API: model calls, but no files, agents, connectors or fine-tuning.
secret:
  from: env:MISTRAL_API_KEY
  hosts: [api.mistral.ai:443]
  inject: bearer
  env: MISTRAL_API_KEY
allow:
  - host: api.mistral.ai:443
    methods: [POST]
    paths: [/v1/chat/completions, /v1/fim/completions, /v1/embeddings]
    secret: mistral
    why: call a model
  - host: api.mistral.ai:443
    methods: [GET]
    paths: [/v1/models, /v1/models/*]
    secret: mistral
    why: list the models
