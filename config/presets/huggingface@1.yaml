# The Hugging Face Hub, for downloading. Nothing can be uploaded, and no model can be called.
secret:
  from: env:HF_TOKEN
  hosts: [huggingface.co:443]
  inject: bearer
  env: HF_TOKEN
allow:
  - host: huggingface.co:443
    methods: [GET, HEAD]
    why: find and download public models and data sets
  - host: huggingface.co:443
    methods: [POST]
    paths: [/api/models/*/*/paths-info/*, /api/datasets/*/*/paths-info/*]
    why: ask about a public repository's files
  - host: [cas-server.xethub.hf.co:443, cas-server.xethub-eu.hf.co:443]
    methods: [GET]
    paths: [/v1/reconstructions/**, /v2/reconstructions/**]
    why: learn which pieces make up a large file
  - host:
      - "*.cdn.hf.co:443"
      - cas-bridge.xethub.hf.co:443
      - cdn-lfs.hf.co:443
      - cdn-lfs-eu-1.hf.co:443
      - cdn-lfs-us-1.hf.co:443
      - transfer.xethub.hf.co:443
      - transfer.xethub-eu.hf.co:443
    methods: [GET, HEAD]
    why: download large files
# For each repository that is named. The paths are listed because a GET of xet-write-token, which is
# not among them, would hand the sandbox a credential for uploads.
repository:
  read:
    - host: huggingface.co:443
      methods: [GET, HEAD]
      paths:
        - /OWNER/REPO/resolve/**
        - /api/resolve-cache/models/OWNER/REPO/**
        - /api/models/OWNER/REPO
        - /api/models/OWNER/REPO/refs
        - /api/models/OWNER/REPO/revision/**
        - /api/models/OWNER/REPO/tree/**
        - /api/models/OWNER/REPO/xet-read-token/**
        - /datasets/OWNER/REPO/resolve/**
        - /api/resolve-cache/datasets/OWNER/REPO/**
        - /api/datasets/OWNER/REPO
        - /api/datasets/OWNER/REPO/refs
        - /api/datasets/OWNER/REPO/revision/**
        - /api/datasets/OWNER/REPO/tree/**
        - /api/datasets/OWNER/REPO/xet-read-token/**
      secret: huggingface
      why: download OWNER/REPO, even if it is gated or private
    - host: huggingface.co:443
      methods: [POST]
      paths: [/api/models/OWNER/REPO/paths-info/*, /api/datasets/OWNER/REPO/paths-info/*]
      secret: huggingface
      why: ask about the files of OWNER/REPO
