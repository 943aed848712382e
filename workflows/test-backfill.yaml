version: 1
name: test-backfill
description: Add tests to the riskiest untested code, each shown to catch a planted bug
commit_type: test

params:
  path: { doc: Where to look (default all), positional: true }
  max: { doc: How many files to cover, default: 5 }

steps:
  - id: inventory
    name: Choose what to test
    changes: none
    produces: [untested.md]
    prompt: |
      Find the behaviour that no test holds. Use the project's coverage tool if it has one; otherwise compare what each
      module does with what its tests assert. A line that runs with nothing asserted about it is untested.

      Rank by the harm of a silent break: branching logic, parsing, money, permissions and error paths, above all in files
      that `git log` shows to change often. Leave out glue, generated code and plain accessors.

      Write the top {{max}} source files or fewer, one a line and with no other list in the file:

      - path/to/source.ext: the functions and cases to cover, and the test file to put them in

      Give each its own test file where the project's layout allows, as they are written side by side. Above the list,
      say in a paragraph how one test file is run and which existing test is the best model. If all that matters is
      tested, say so and list nothing.

  - id: write
    name: Test one file
    requires: [inventory]
    context_from: [inventory]
    iterate: { source: untested.md, pattern: "^[-*] +`?([^\\s`:]+)`?:", max: "{{max}}" }
    changes: tests
    proof: mutation
    optional: true
    prompt: |
      Write the tests that untested.md asks for {{item}}, and for no other file.

      Go through the public interface. Cover the usual case, each boundary from both sides, and each error. Work out
      expected values from the docs and the code's purpose, and write them as literals: a value that was pasted from
      the output or computed as the code does proves nothing. Mock only the network, the clock and chance. No sleeps,
      and no dependence on other tests. Name each test for its behaviour.

      Where the code is wrong, do not pin the wrong result and do not fix it. Leave that case out, and start a sentence
      of your summary with "Bug:", giving the input, the result and what it should be.

  - id: summary
    name: Report
    requires: [write]
    context_from: [inventory, write]
    changes: none
    stage: completion
    produces: [BACKFILL.md]
    sections: [Covered, Bugs, Still untested]
    prompt: |
      Reproduce each bug that the summaries above report, and keep those that are real, with the input that shows them.
      Then say in a few lines what is covered now, and what is the most valuable thing still untested.
