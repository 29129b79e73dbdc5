# The public npm registry, for npm, pnpm and Yarn. Nothing can be published.
allow:
  - host: [registry.npmjs.org:443, registry.yarnpkg.com:443]
    methods: [GET, HEAD]
    why: find and download packages
  - host: [registry.npmjs.org:443, registry.yarnpkg.com:443]
    methods: [POST]
    paths:
      - /-/npm/v1/security/advisories/bulk
      - /-/npm/v1/security/audits
      - /-/npm/v1/security/audits/quick
    why: ask about known vulnerabilities, as every install does
