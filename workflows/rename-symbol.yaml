version: 1
name: rename-symbol
description: Rename one symbol everywhere that it is meant, and nowhere else
commit_type: refactor

params:
  old_name: { doc: The name now, required: true }
  new_name: { doc: The name to give it, required: true }

steps:
  - id: find
    name: Find the uses
    changes: none
    produces: [uses.md]
    sections: [Rename, Leave]
    prompt: |
      Find the definition of {{old_name}}; if several unrelated things have that name, ask which is meant. Then go through
      every hit of `git grep -nw`, and of its other spellings (kebab, snake, upper case, file names).

      Under Rename, list those that refer to this symbol: also in strings that look it up, mocks, re-exports, comments
      and docs. Under Leave, list namesakes, history such as changelogs and migrations, and names that outlive the code:
      stored fields, wire formats and variables that deployments set. Say whether it is exported to other projects, and
      whether {{new_name}} already means something in any of those scopes. If it does, ask.

  - id: rename
    name: Rename
    requires: [find]
    context_from: [find]
    changes: any
    proof: passes
    verify: { policy: shell-command, command: "git grep -qF -e {{new_name}}" }
    prompt: |
      Rename {{old_name}} to {{new_name}} at the places that uses.md lists, all in this one step, so that the project never
      stands half renamed. Use a language server's rename if you have one. Where shorthand or serialisation derives an
      outside name from it, spell the old outside name out. If other projects import it, keep the old name as a deprecated
      alias. Regenerate generated files with their tool. Change nothing else.

      Search again, and account for every hit that is left. Declare each test file that you had to change in supersedes.
      As the check, give the tests that use the symbol.
