a: &a {b: [1, 0644, 0x1f, 1.5e3, yes, ~, "x"]}
c: |
  text
d: {<<: *a, e: !!str 5}
---
[]
