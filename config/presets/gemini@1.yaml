# The Gemini API: model calls, but no files, caches, batches or tuning.
secret:
  from: env:GEMINI_API_KEY
  hosts: [generativelanguage.googleapis.com:443]
  inject: [header:X-Goog-Api-Key, query:key]
  env: GEMINI_API_KEY
allow:
  - host: generativelanguage.googleapis.com:443
    methods: [POST]
    paths:
      - /v1/models/*:generateContent
      - /v1/models/*:streamGenerateContent
      - /v1/models/*:countTokens
      - /v1/models/*:embedContent
      - /v1/models/*:batchEmbedContents
      - /v1beta/models/*:generateContent
      - /v1beta/models/*:streamGenerateContent
      - /v1beta/models/*:countTokens
      - /v1beta/models/*:embedContent
      - /v1beta/models/*:batchEmbedContents
    secret: gemini
    why: call a model, and count a prompt's tokens
  - host: generativelanguage.googleapis.com:443
    methods: [GET]
    paths: [/v1/models, /v1/models/*, /v1beta/models, /v1beta/models/*]
    secret: gemini
    why: list the models
