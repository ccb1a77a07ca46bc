flow: [a, -, {b: c}]
empty:
items:
-
- - |+
    kept

- !!str 1
- a: &b
  - c
- [&d e, *d]
- f: >2
      g
# low
  "h\t": {i: j,
    k: l}
- n: &o p
  q: *o	# a tab
spaced : m
