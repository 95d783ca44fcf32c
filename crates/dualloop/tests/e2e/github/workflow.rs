//! The shell steps of the example workflow, run as a runner would run them.

use serde_json::json;

use super::hosted;
use super::stand_in::{StandIn, TOKEN};
use crate::harness::{Running, World, assert_mentions, packet};

const WORKFLOW: &str = include_str!("../../../../../examples/github-actions/dualloop.yml");
const RUN: &str = "Run dualloop";

/// The remote serves only a git that can get the token, as GitHub does over HTTPS.
const GUARDED_SSH: &str = "#!/bin/sh -e
printf 'protocol=https\\nhost=github.localhost\\n' | git credential fill | grep -q stand-in
exec local-ssh \"$@\"
";

/// A GitHub runner after the workflow's set-up steps, before which it has no git identity or login.
fn runner() -> Option<(World, StandIn)> {
    let (world, github) = hosted()?;
    if !(world.link_program("bash") && world.link_program("jq")) {
        return None;
    }
    world.write("../bin/guarded-ssh", GUARDED_SSH);
    world.sh("chmod +x ../bin/guarded-ssh
        git config --global core.sshCommand guarded-ssh
        git config --global --remove-section user
        rm ~/.config/gh/hosts.yml
        mv ~/.config/dualloop/config.toml dualloop.toml
        printf '[project]\nchecks = \"test -z $GH_TOKEN\"\n' >> dualloop.toml
        mkdir ../runner");
    step(&world, "Set up git and the sandbox", "").wait().exits(0);
    world.commit("");
    world.sh("git -c core.sshCommand=local-ssh push -q");
    Some((world, github))
}

/// Starts the step of that name, with the variables that stand for the workflow's inputs.
fn step(world: &World, name: &str, inputs: &str) -> Running {
    let (_, rest) = WORKFLOW.split_once(&format!("- name: {name}\n")).unwrap();
    let (_, rest) = rest.split_once("run: |\n").unwrap();
    let lines: Vec<_> = rest.lines().map_while(|line| line.strip_prefix("          ")).collect();
    world.write("../step", lines.join("\n"));
    world.spawn(&format!(
        "export RUNNER_TEMP=$HOME/../runner GITHUB_STEP_SUMMARY=$HOME/../summary
        export GH_TOKEN={TOKEN} AGENT=scripted PLAN= LABEL=ready BUDGET=5 {inputs}
        exec bash -eo pipefail ../step"
    ))
}

/// The job's summary.
fn collect_handoff(world: &World) -> String {
    world.write("../summary", "");
    step(world, "Collect the handoff", "").wait().exits(0);
    world.read("../summary")
}

#[test]
fn labelled_issues_become_a_pull_request_and_no_worker_gets_the_token() {
    let Some((world, github)) = runner() else { return };
    let issue = |number, label| json!({"number": number, "title": "Write `a.txt`", "body": null, "labels": [{"name": label}]});
    github.records().issues = vec![issue(1, "ready"), issue(2, "later")];
    let asks_git = "printf 'protocol=https\\nhost=github.localhost\\n' | git credential fill";
    let looks = format!("{{ env; {asks_git} || echo refused; }} > $CONTROL/seen; echo a > a.txt");
    world.plan([packet("issue-1").does([looks.as_str()])]);
    step(&world, RUN, "").wait().exits(0);

    let pull = github.records().pulls[0].clone();
    assert_mentions(pull["body"].as_str().unwrap(), &["Closes #1\n\n", "1 of 1"]);
    let author =
        world.sh("git -C ../remotes/acme/shop.git log -1 --format=%an --branches=dualloop");
    assert_eq!(author, "github-actions[bot]");
    let seen = world.read("../control/seen");
    assert!(seen.ends_with("refused\n") && !seen.contains(TOKEN), "{seen}");
    world.sh(&format!("! grep -rl {TOKEN} . ~ ../runner"));
    assert_mentions(&collect_handoff(&world), &["1 of 1"]);
}

#[test]
fn a_question_is_a_warning_and_its_unfinished_work_is_kept() {
    let Some((world, github)) = runner() else { return };
    let asks = r#"echo half > b.txt; report '{"status": "blocked", "question": "Which half?"}'"#;
    world.plan([packet("a"), packet("b").does([asks])]);
    step(&world, RUN, "PLAN=../plan.toml").wait().exits(0).says(&["::warning::"]);
    assert_eq!(github.records().pulls.len(), 1);
    assert_mentions(&collect_handoff(&world), &["Which half?"]);
    world.sh("git apply ../runner/handoff/a.patch ../runner/handoff/b.patch");
    assert_eq!(world.read("b.txt"), "half\n");
}

#[test]
fn a_failed_packet_fails_the_job_and_leaves_a_summary() {
    let Some((world, github)) = runner() else { return };
    world.plan([packet("a").does(["exit 1"])]);
    step(&world, RUN, "PLAN=../plan.toml").wait().exits(1);
    assert!(github.records().pulls.is_empty());
    assert_mentions(&collect_handoff(&world), &["0 of 1"]);
}

#[test]
fn bad_inputs_start_no_run() {
    let Some((world, _github)) = runner() else { return };
    world.plan([packet("a")]);
    for (inputs, code, complaint) in [
        ("LABEL=", 1, "Give a plan or a label"),
        ("LABEL='$(echo typo)'", 2, "labelled `$(echo typo)`"),
        ("PLAN=--merge", 2, "--merge"),
        ("PLAN=../plan.toml BUDGET='5 --merge'", 2, "5 --merge"),
    ] {
        step(&world, RUN, inputs).wait().exits(code).says(&[complaint]);
    }
    assert_eq!(collect_handoff(&world), "");
}

#[test]
fn it_installs_this_version() {
    assert_mentions(WORKFLOW, &[concat!("VERSION: ", env!("CARGO_PKG_VERSION"), "\n")]);
}
