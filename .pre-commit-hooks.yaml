# Both run the dualloop on your PATH. docs/verify.md shows how to use them.
- id: dualloop-diff
  name: dualloop verify (the diff)
  description: Looks for weakened tests, stubs, special cases and secrets in what is not yet committed
  entry: dualloop verify --no-checks --base HEAD
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]

- id: dualloop
  name: dualloop verify
  description: Puts what is being pushed through every gate, tests too
  entry: sh -c 'exec dualloop verify "$@" ${PRE_COMMIT_FROM_REF:+--base "$PRE_COMMIT_FROM_REF"} "${PRE_COMMIT_TO_REF:-HEAD}"' sh
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-push]
