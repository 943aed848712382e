# Each step is one agent session in a worktree of its own. See gsd's docs/workflows.md for every key.
version: 1
name: new
description: Find the TODO comments that can be settled, and settle each

params:
  path: src

steps:
  - id: find
    name: List the TODO comments
    prompt: |
      List the TODO comments under {{path}} that need no decision from anyone,
      at most five, one a line as "- path:line text". With none, write "None."
    changes: none
    produces: [todos.md]
    verify: { policy: human-review }

  - id: settle
    name: Settle one
    requires: [find]
    iterate: { source: todos.md, pattern: "^- (.+)$" }
    prompt: Do what this comment asks, with a test, and remove it. {{item}}
    changes: any
    proof: fail-first
