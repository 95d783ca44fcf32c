name: dualloop verify
description: Verifies a pull request with the base's settings, and annotates it

inputs:
  allow:
    description: What every change may do, such as `test-changes`. A label `allow:WHAT` grants it to one pull request
  check:
    description: Commands that must pass, one on each line, in place of the project's checks
  checks:
    description: Set it to `false` to read only the diff
    default: "true"

runs:
  using: composite
  steps:
    - name: Install dualloop
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/.github/action/install"'

    # Inputs and labels reach the shell as variables, never as part of the script.
    - name: Verify
      shell: bash
      env:
        ALLOW: ${{ inputs.allow }}
        CHECK: ${{ inputs.check }}
        RUNS_CHECKS: ${{ inputs.checks }}
        LABELS: ${{ join(github.event.pull_request.labels.*.name, ' ') }}
      run: '"$GITHUB_ACTION_PATH/.github/action/verify"'
