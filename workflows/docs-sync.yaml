version: 1
name: docs-sync
description: Find where the docs no longer match the code, and correct each page
commit_type: docs

params:
  path: { doc: "Which docs (default: all)", positional: true }

steps:
  - id: compare
    name: Check the docs' claims
    changes: none
    produces: [drift.md]
    prompt: |
      Check what can be checked: commands, flags, defaults, variables, paths, signatures, versions, links and examples.
      Run the examples and `--help`, and read the code for the rest. Go the other way too: list the public flags, settings
      and exports, and see which the docs lack. Start with code that changed after its page did. Leave out changelogs,
      decision records and generated pages, which are not meant to be edited.

      For each page that is wrong write a heading `## Page: <path>`, and under it each claim with the truth and where the
      code says so. Where the page is right and the code looks broken, put that under `## Suspected bugs` instead.

  - id: correct
    name: Correct one page
    requires: [compare]
    context_from: [compare]
    iterate: { source: drift.md, pattern: "^## Page: `?([^`]+?)`?$" }
    changes: ["{{item}}"]
    prompt: |
      Correct {{item}} as drift.md says, confirming each point in the code first. Change the sentences that are wrong, and
      keep the page's voice, order and heading anchors. State what is true now, with no "previously" or "new". Run each
      example that you touch, and show its real output.
