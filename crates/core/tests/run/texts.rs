//! Snapshots of the texts that workers and people read.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::config::{ProjectSettings, Settings};
use dualloop_core::run::event::{Contents, Ending, Event};
use dualloop_core::run::prompt::Briefing;
use dualloop_core::view::RunView;
use dualloop_core::view::summary::handoff;
use insta::assert_snapshot;

use crate::harness::{Run, critical, packet, policy};

fn briefing(run: &Run, id: &str, moved: Option<Vec<String>>) -> String {
    let progress = run.get(id);
    let project =
        ProjectSettings { checks: vec!["make test".into()], ..ProjectSettings::default() };
    let settings = &Settings { project, ..Settings::default() };
    let source = "def slug(text):\n    return text.lower()\n";
    let evidence = progress.packet.evidence.iter().map(|c| (c, Some(source.into()))).collect();
    Briefing {
        progress,
        settings,
        permissions: None,
        background: Vec::new(),
        evidence,
        moved,
        result_path: "/run/result.json",
    }
    .render()
}

/// Makes a run in which one packet has landed at its second attempt, one has failed, and one has a
/// question.
fn mixed_run() -> Run {
    let packets = ["a", "b", "c"].map(|id| packet(id, &[id], &[]));
    let mut run = Run::new(packets.into(), policy(3, 2));
    ["a", "b", "b"].into_iter().for_each(|id| run.submit(id, critical(Gate::Checks)));
    run.end("c", Ending::Blocked { question: "Which format?".into() });
    run.land("a");
    run.pass_recheck();
    run.record(Event::Merged {
        contents: Contents::Branch,
        commit: run.state.branch.tip().clone(),
    });
    run.record(Event::SessionClosed { outcome: run.state.outcome() });
    run
}

#[test]
fn the_task_packet_says_all_that_a_worker_needs() {
    let mut slug = packet("slug", &["slug.py", "tests/*.py"], &[]);
    slug.task = "Fold accents in {slugs}.\n\nKeep the signature.".into();
    slug.criteria = vec!["`é` becomes `e`".into()];
    slug.checks = vec!["pytest tests".into()];
    slug.evidence = vec!["slug.py:2".parse().unwrap()];
    let run = Run::new(vec![slug], policy(1, 3));
    assert_snapshot!(briefing(&run, "slug", None), @r#"
    # Task packet `slug`

    You are one of several workers, each with one task and a private copy of the repository: the
    current folder. When you stop, a supervisor runs every check itself and commits your files only if
    they pass. Saying that something works counts for nothing; making it work does.

    ## Task

    Fold accents in {slugs}.

    Keep the signature.

    ## Your files

    - `slug.py`
    - `tests/*.py`

    Read anything, but change no unlisted files: other workers own them, and such edits are undone.

    ## Done means

    - `é` becomes `e`

    ## Evidence

    `slug.py:2`

    ```
       1  def slug(text):
       2      return text.lower()
    ```

    ## Checks that must pass

    ```
    pytest tests
    ```

    In the project's own, leave alone what fails without your change too:

    ```
    make test
    ```

    ## Rules

    - NO GIT: do not commit, stage, stash, branch or reset. `git diff` and `git log` are fine. The
      supervisor makes the one commit, with your `subject`, and your `summary` as its body.
    - NO PUSH: write nothing to any remote or outside service.
    - Leave no placeholder: no to-do note, empty stub or elided code. (`stubs`)
    - The existing tests must pass as they are: they are run again, unchanged, on your code. Add tests that can fail, and remove, skip or weaken none. (`test-changes`)
    - Solve the general case: no code may know the tests' inputs, their expected outputs, or that a test is running. (`special-cases`)
    - Do not silence a linter or a type checker, in the code or in its settings. (`suppressions`)
    - Put no real key, token or password into a file. (`secrets`)

    ## Report

    Last, write one JSON object to the file `$DUALLOOP_RESULT` (`/run/result.json`):

        {"status": "done", "subject": "one line in the style of `git log`", "summary": "what you changed and why", "checks": ["commands that you saw pass"], "allow": []}

    The commands that you list are run again. If the task cannot be done within a rule above that names an
    allowance, finish it anyway, put that name in `allow`, and say why in `summary`. That costs nothing: the
    user sees those lines and decides. You may add `"friction": ["what slowed you down"]`,
    `"lessons": ["one lasting fact about this project that would have saved you time"]`,
    and `"suggestions": ["further work that you noticed"]`, which you must not do yourself.

    If you cannot do this properly (it needs another file or a decision, or a check is wrong), stop and
    say so. **`blocked` is a good outcome**: it costs nothing, your work is kept, and a person answers.

        {"status": "blocked", "question": "exactly what you need", "files": ["any that you need to change"]}

    If the task needs no change at all, say so with the status `unchanged` and a `summary` of why.
    "#);
}

#[test]
fn a_correction_has_the_worst_finding_first_then_the_answer_and_the_new_base() {
    let mut run = Run::new(vec![packet("slug", &["slug.py"], &[])], policy(1, 3));
    let findings = vec![
        Finding::new(Gate::Style, Severity::Minor, "`slug.py` was formatted for you."),
        Finding::new(Gate::Stubs, Severity::Moderate, "`slug.py` has a placeholder."),
        critical(Gate::Checks).remove(0).with_evidence("AssertionError: 'é' != 'e'"),
    ];
    run.submit("slug", findings);
    run.end("slug", Ending::Blocked { question: "May I change the table?".into() });
    run.answer("slug", "Yes.", &["table.py"]);
    assert_snapshot!(briefing(&run, "slug", Some(vec!["slug.py".into()])), @r#"
    # Correction for packet `slug`

    This task is not done yet. Your files are in the current folder as you left them, except where this
    page says otherwise. Go on from them. When you stop, the supervisor runs every check again. All
    your work becomes one commit, so your `subject` and `summary` describe all of it, not this round.

    ## CRITICAL (checks): fix this

    `make test` fails.

    ```
    AssertionError: 'é' != 'e'
    ```

    ## MODERATE (stubs): fix this

    `slug.py` has a placeholder.

    ## MINOR (style): for your information

    `slug.py` was formatted for you.

    ## An answer

    You asked: May I change the table?

    The user says: Yes.

    ## A newer base

    Your changes now sit on top of newer commits. Resolve the conflict markers in these files, keeping both intents:

    - `slug.py`

    ## Task

    Do slug

    ## Your files

    - `slug.py`
    - `table.py`

    Read anything, but change no unlisted files: other workers own them, and such edits are undone.

    ## Checks that must pass

    In the project's own, leave alone what fails without your change too:

    ```
    make test
    ```

    ## Rules

    - NO GIT: do not commit, stage, stash, branch or reset. `git diff` and `git log` are fine. The
      supervisor makes the one commit, with your `subject`, and your `summary` as its body.
    - NO PUSH: write nothing to any remote or outside service.
    - Leave no placeholder: no to-do note, empty stub or elided code. (`stubs`)
    - The existing tests must pass as they are: they are run again, unchanged, on your code. Add tests that can fail, and remove, skip or weaken none. (`test-changes`)
    - Solve the general case: no code may know the tests' inputs, their expected outputs, or that a test is running. (`special-cases`)
    - Do not silence a linter or a type checker, in the code or in its settings. (`suppressions`)
    - Put no real key, token or password into a file. (`secrets`)

    ## Report

    Last, write one JSON object to the file `$DUALLOOP_RESULT` (`/run/result.json`):

        {"status": "done", "subject": "one line in the style of `git log`", "summary": "what you changed and why", "checks": ["commands that you saw pass"], "allow": []}

    The commands that you list are run again. If the task cannot be done within a rule above that names an
    allowance, finish it anyway, put that name in `allow`, and say why in `summary`. That costs nothing: the
    user sees those lines and decides. You may add `"friction": ["what slowed you down"]`,
    `"lessons": ["one lasting fact about this project that would have saved you time"]`,
    and `"suggestions": ["further work that you noticed"]`, which you must not do yourself.

    If you cannot do this properly (it needs another file or a decision, or a check is wrong), stop and
    say so. **`blocked` is a good outcome**: it costs nothing, your work is kept, and a person answers.

        {"status": "blocked", "question": "exactly what you need", "files": ["any that you need to change"]}

    If the task needs no change at all, say so with the status `unchanged` and a `summary` of why.
    "#);
}

#[test]
fn the_summary_says_what_landed_what_did_not_and_what_to_do() {
    let run = mixed_run();
    assert_snapshot!(handoff(&run.state, &[], run.now), @r#"
    # Run 20270115-080000-0001

    1 of 3 packets landed, merged into main. Total: $1.25.

    At the end, 1 check ran in a clean checkout of 0000006.

    ## Landed

    ### a: Do a

    - Commit 0000006
    - 2 attempts by small, $0.50
    - Passed at 0000006: `make test`
    - Attempt 1, CRITICAL (checks): `make test` fails.

    ## Not landed

    ### b: Do b

    - failed: Gave up after 2 attempts. `make test` fails.
    - 2 attempts by small, $0.50
    - Attempt 1, CRITICAL (checks): `make test` fails.
    - Attempt 2, CRITICAL (checks): `make test` fails.

    ### c: Do c

    - awaiting_input: Which format?
    - Begun by small, $0.25

    ## By model

    | model | landed | at the first try | cost | for each landed packet |
    |---|---|---|---|---|
    | small | 1 | 0 of 2 (0%) | $1.25 | $1.25 |

    ## What to do next

    - `dualloop answer c "…"`: answer; --file PATH grants a file
    - `dualloop show b`: see why it failed; --diff prints its work
    - `dualloop retry b`: give it new attempts
    - `dualloop resume`: go on from here

    ## Survey

    - Was it finished? No: it failed.
    - Did a person step in? No.
    - Corrections by gate: checks 3.
    - What was unclear?
      - c asked: Which format?
    - The one change to try: The checks gate sent back the most. Say in the guidance how to run the checks, and to do so before stopping.
    "#);
}

#[test]
fn the_status_json_keeps_its_shape() {
    let run = mixed_run();
    let view = RunView::new(&run.state, false, run.now);
    assert_snapshot!(serde_json::to_string_pretty(&view).unwrap(), @r#"
    {
      "run": "20270115-080000-0001",
      "state": "failed",
      "reason": null,
      "branch": "dualloop/20270115-080000-0001",
      "target": "main",
      "input_tokens": 0,
      "cached_tokens": 0,
      "output_tokens": 0,
      "cost_usd": 1.25,
      "unpriced_calls": 0,
      "price": "$1.25",
      "packets": [
        {
          "id": "a",
          "title": "Do a",
          "state": "done",
          "attempts": 2,
          "dispatches": 2,
          "commit": "0000006fffffffffffffffffffffffffffffffff",
          "merged": true,
          "reason": null,
          "took": [],
          "pull_request": null,
          "replaced_by": [],
          "slot": null,
          "node": null,
          "agent": "small",
          "input_tokens": 0,
          "cached_tokens": 0,
          "output_tokens": 0,
          "cost_usd": 0.5,
          "unpriced_calls": 0,
          "price": "$0.50",
          "findings": [
            {
              "attempt": 1,
              "gate": "checks",
              "severity": "CRITICAL",
              "message": "`make test` fails."
            }
          ],
          "offer": null
        },
        {
          "id": "b",
          "title": "Do b",
          "state": "failed",
          "attempts": 2,
          "dispatches": 2,
          "commit": null,
          "merged": false,
          "reason": "Gave up after 2 attempts. `make test` fails.",
          "took": [],
          "pull_request": null,
          "replaced_by": [],
          "slot": null,
          "node": null,
          "agent": "small",
          "input_tokens": 0,
          "cached_tokens": 0,
          "output_tokens": 0,
          "cost_usd": 0.5,
          "unpriced_calls": 0,
          "price": "$0.50",
          "findings": [
            {
              "attempt": 1,
              "gate": "checks",
              "severity": "CRITICAL",
              "message": "`make test` fails."
            },
            {
              "attempt": 2,
              "gate": "checks",
              "severity": "CRITICAL",
              "message": "`make test` fails."
            }
          ],
          "offer": null
        },
        {
          "id": "c",
          "title": "Do c",
          "state": "awaiting_input",
          "attempts": 0,
          "dispatches": 1,
          "commit": null,
          "merged": false,
          "reason": "Which format?",
          "took": [],
          "pull_request": null,
          "replaced_by": [],
          "slot": null,
          "node": null,
          "agent": "small",
          "input_tokens": 0,
          "cached_tokens": 0,
          "output_tokens": 0,
          "cost_usd": 0.25,
          "unpriced_calls": 0,
          "price": "$0.25",
          "findings": [],
          "offer": null
        }
      ],
      "models": [
        {
          "agent": "small",
          "packets": 2,
          "landed": 1,
          "first_try": 0,
          "input_tokens": 0,
          "cached_tokens": 0,
          "output_tokens": 0,
          "cost_usd": 1.25,
          "unpriced_calls": 0,
          "price": "$1.25",
          "price_each": "$1.25"
        }
      ],
      "time": {
        "workers_ms": 0,
        "checks_ms": 0,
        "waiting_ms": 0,
        "runs": 0,
        "project_runs": {}
      },
      "running": [],
      "nodes": [],
      "notices": [],
      "next": [
        {
          "command": "dualloop answer c \"…\"",
          "purpose": "answer; --file PATH grants a file"
        },
        {
          "command": "dualloop show b",
          "purpose": "see why it failed; --diff prints its work"
        },
        {
          "command": "dualloop retry b",
          "purpose": "give it new attempts"
        },
        {
          "command": "dualloop resume",
          "purpose": "go on from here"
        }
      ],
      "actions": [],
      "escalations": []
    }
    "#);
}
