# GitHub. Public repositories can be read. One that is named also gets the token, and takes pushes,
# pull requests and issues. /graphql is left out: its path does not say what it does, or to what.
secret:
  from: env:GH_TOKEN
  hosts: [github.com:443, api.github.com:443]
  inject:
    github.com:443: basic:x-access-token
    api.github.com:443: bearer
  env: [GH_TOKEN, GITHUB_TOKEN]
allow:
  - host: github.com:443
    methods: read
    paths: [/*/*/info/refs, /*/*/git-upload-pack]
    why: clone and fetch public repositories
  - host: github.com:443
    methods: [GET, HEAD]
    paths:
      - /*/*
      - /*/*/archive/**
      - /*/*/blob/**
      - /*/*/commit/**
      - /*/*/issues/**
      - /*/*/pull/**
      - /*/*/raw/**
      - /*/*/releases/**
      - /*/*/tarball/**
      - /*/*/tree/**
      - /*/*/zipball/**
    why: read the pages, archives and releases of public repositories
  - host: api.github.com:443
    methods: [GET, HEAD]
    why: read what is public
  # An upload begins with this request too, but the host that would take it is not allowed.
  - host: github.com:443
    methods: [POST]
    paths: [/*/*/info/lfs/objects/batch]
    why: find public Git LFS files
  - host:
      - codeload.github.com:443
      - github-cloud.githubusercontent.com:443
      - media.githubusercontent.com:443
      - objects.githubusercontent.com:443
      - raw.githubusercontent.com:443
      - release-assets.githubusercontent.com:443
    methods: [GET, HEAD]
    why: download archives, files and release assets
# For each repository that is named. Settings, keys, hooks, secrets, merging, approving, releasing
# and deleting are left out.
repository:
  read:
    - host: github.com:443
      methods: read
      paths:
        - /OWNER/REPO/info/refs
        - /OWNER/REPO/git-upload-pack
        - /OWNER/REPO.git/info/refs
        - /OWNER/REPO.git/git-upload-pack
      secret: github
      why: clone and fetch OWNER/REPO
    - host: api.github.com:443
      methods: [GET, HEAD]
      paths:
        - /repos/OWNER/REPO
        - /repos/OWNER/REPO/actions/jobs/**
        - /repos/OWNER/REPO/actions/runs/**
        - /repos/OWNER/REPO/actions/workflows/**
        - /repos/OWNER/REPO/branches/**
        - /repos/OWNER/REPO/check-runs/**
        - /repos/OWNER/REPO/commits/**
        - /repos/OWNER/REPO/compare/**
        - /repos/OWNER/REPO/contents/**
        - /repos/OWNER/REPO/git/**
        - /repos/OWNER/REPO/issues/**
        - /repos/OWNER/REPO/labels/**
        - /repos/OWNER/REPO/pulls/**
        - /repos/OWNER/REPO/readme
        - /repos/OWNER/REPO/releases/**
        - /repos/OWNER/REPO/statuses/**
        - /repos/OWNER/REPO/tags
        - /repos/OWNER/REPO/tarball/**
        - /repos/OWNER/REPO/zipball/**
      secret: github
      why: read the code, issues, pull requests and checks of OWNER/REPO
  write:
    # Its reply can hold a link for uploading, so a token that only reads does not go with it.
    - host: github.com:443
      methods: [POST]
      paths: [/OWNER/REPO.git/info/lfs/objects/batch]
      secret: github
      why: find the Git LFS files of OWNER/REPO
    - host: github.com:443
      methods: [GET, POST]
      paths:
        - /OWNER/REPO/info/refs
        - /OWNER/REPO/git-receive-pack
        - /OWNER/REPO.git/info/refs
        - /OWNER/REPO.git/git-receive-pack
      secret: github
      why: push to OWNER/REPO
    - host: api.github.com:443
      methods: [POST]
      paths:
        - /repos/OWNER/REPO/issues
        - /repos/OWNER/REPO/issues/*/comments
        - /repos/OWNER/REPO/pulls
        - /repos/OWNER/REPO/pulls/*/comments
        - /repos/OWNER/REPO/pulls/*/comments/*/replies
        - /repos/OWNER/REPO/pulls/*/requested_reviewers
      secret: github
      why: open issues and pull requests in OWNER/REPO, and comment on them
    - host: api.github.com:443
      methods: [PATCH]
      paths: [/repos/OWNER/REPO/issues/*, /repos/OWNER/REPO/pulls/*]
      secret: github
      why: edit and close issues and pull requests in OWNER/REPO
