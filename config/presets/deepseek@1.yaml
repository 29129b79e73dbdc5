# The DeepSeek API: model calls, in OpenAI's format or in Anthropic's.
secret:
  from: env:DEEPSEEK_API_KEY
  hosts: [api.deepseek.com:443]
  inject: [bearer, header:X-Api-Key]    # the second is for Anthropic's format
  env: DEEPSEEK_API_KEY
allow:
  - host: api.deepseek.com:443
    methods: [POST]
    paths: [/chat/completions, /v1/chat/completions, /anthropic/v1/messages]
    secret: deepseek
    why: call a model
  - host: api.deepseek.com:443
    methods: [GET]
    paths: [/models, /v1/models]
    secret: deepseek
    why: list the models
