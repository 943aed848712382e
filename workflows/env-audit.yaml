version: 1
name: env-audit
description: Compare the environment variables that the code reads with those that are documented and deployed
changes: none
setup: false

steps:
  - id: read
    name: What the code reads
    produces: [read.md]
    prompt: |
      List every environment variable that the code reads, with its file and line, its default, how it is parsed, and what
      happens when it is missing. Follow configuration libraries, prefixes, destructuring and names built at run time,
      which a search for getenv misses. Mark those that a bundler puts into client code. Write names, never secret values.

  - id: declared
    name: What is declared
    produces: [declared.md]
    prompt: |
      List every environment variable that is documented or set: example env files, docs, Dockerfiles, compose files, CI,
      and deployment manifests. Give the file and line, and the default stated there. Mark any committed value that looks
      like a real credential, by its place and never by its value.

  - id: report
    name: Compare
    requires: [read, declared]
    context_from: [read, declared]
    produces: [ENV-AUDIT.md]
    sections: [Findings, Example file]
    cites: true
    prompt: |
      Compare the two lists, and confirm each difference in the files. In order of harm: a secret that is committed,
      logged, sent to the client or given a working default; a required variable that some deployment lacks, or that fails
      at first use instead of at start; near-identical names; defaults that disagree; "false" read as true; read and not
      documented; declared and read by nothing, not even by a dependency.

      End with a complete example env file in a code block, with a comment on each variable and no real value.
