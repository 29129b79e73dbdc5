# The Python Package Index, for pip, uv and Poetry. Nothing can be published.
allow:
  - host: pypi.org:443
    methods: [GET, HEAD]
    paths: [/simple/**, /pypi/**]
    why: find packages
  - host: files.pythonhosted.org:443
    methods: [GET, HEAD]
    paths: [/packages/**]
    why: download packages
