version: 1
name: map-codebase
description: Write reference pages on this codebase to .gsd/codebase/
changes: none
setup: false
keep: .gsd/codebase

params:
  paths: { doc: "Only these folders, separated by commas" }
  focus: { doc: What to look at most closely }

steps:
  - id: stack
    name: Stack and integrations
    produces: [STACK.md]
    sections: [Commands, Dependencies, Integrations]
    prompt: |
      From the manifests, lock files and CI, give the runtimes and their versions, and the exact commands to build, run and
      test. Name the ten or so dependencies that shape the code, each with where it is used. List each outside service with
      the file that talks to it and the names of its settings. If the page exists, correct it and keep what people added.

  - id: architecture
    name: Architecture
    produces: [ARCHITECTURE.md]
    sections: [Entry points, Flow, Where to add]
    prompt: |
      Follow one real request or command from its entry point to storage and back, naming each file and function. Say which
      way imports point, who owns each piece of state, and which rules hold that no single file shows. End with where to add
      the three commonest kinds of change, as `git log --stat` shows them. Do not list the folder tree: readers can see it.
      If the page exists, correct it and keep what people added.

  - id: conventions
    name: Conventions and tests
    produces: [CONVENTIONS.md]
    sections: [Code, Tests]
    prompt: |
      Read five recently changed source files and their tests. Record only what a capable newcomer would get wrong and no
      linter would catch: errors, logging, naming, fixtures, what is mocked. Point to one file to copy for each. Where two
      styles compete, say which the newer code uses. If the page exists, correct it and keep what people added.

  - id: concerns
    name: Concerns
    produces: [CONCERNS.md]
    cites: true
    prompt: |
      Find where a change is most likely to go wrong: files that are both large and often fixed, important code with no test,
      swallowed errors, and files that always change together. Give at most eight, each with its evidence and the precaution
      to take. If the page exists, drop what has been mended and keep what people added.
