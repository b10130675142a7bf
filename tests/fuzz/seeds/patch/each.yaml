spec: {containers: [{name: a, env: [{name: x}]}], list: [1, 2]}
---
[{op: move, from: /spec/list/0, path: /spec/list/-}, {op: copy, from: /spec, path: /a~1b}, {op: test, path: /x, value: 1}]
---
{strategic: true, spec: {containers: [{name: a, $patch: delete}, {name: b}], list: null}}
---
{manager: one, spec: {a: {b: 1}}}
---
{manager: two, force: true, spec: {a: {b: 2}}}
