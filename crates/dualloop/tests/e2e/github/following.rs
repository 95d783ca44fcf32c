//! `--pr each`, and `follow`: failed jobs and review comments become corrections, once.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::stand_in::StandIn;
use super::{hosted, killed_at};
use crate::harness::{State, World, assert_mentions, eventually, packet};

fn comment(id: u64, login: &str, path: &str, body: &str) -> Value {
    json!({"id": id, "user": {"login": login}, "author_association": "MEMBER", "path": path, "line": 1, "body": body})
}

fn serve(github: &StandIn, path: &str, resource: Value) {
    github.records().resources.insert(path.into(), resource);
}

fn files_of(world: &World, github: &StandIn, pull: usize) -> String {
    world.sh(&format!("git ls-tree --name-only {} | tr '\\n' ' '", github.records().head_of(pull)))
}

/// One pull request, with the packets `a` and `b`. The user `writer` may push.
fn opened(settings: &str) -> Option<(World, StandIn)> {
    let (world, github) = hosted()?;
    world.settings(settings);
    world.plan([packet("a"), packet("b")]);
    world.dualloop("run --pr ../plan.toml --slots 1").exits(0);
    serve(&github, "collaborators/writer/permission", json!({"permission": "write"}));
    serve(&github, "collaborators/reader/permission", json!({"permission": "read"}));
    Some((world, github))
}

#[test]
fn a_writers_comment_is_corrected_and_answered_once_even_across_kills() {
    let Some((world, github)) = opened("") else { return };
    let others =
        (1..=120).map(|id| comment(id, ["reader", "stranger"][id as usize % 2], "a.txt", "Leak"));
    let wanted = comment(200, "writer", "a.txt", "Say it twice<!-- and hide this -->");
    serve(&github, "pulls/1/comments", others.chain([wanted]).collect());
    for point in ["after-opening", "branch-pushed", "pull-request-opened"] {
        killed_at(&world, point, "follow");
    }
    world.dualloop("follow").exits(3).says(&["reply", "dualloop approve"]);
    let [_, revision] = &world.dispatches("a")[..] else { panic!("not one revision") };
    assert_mentions(&revision.packet, &["`a.txt:1`", "Say it twice"]);
    assert!(!revision.packet.contains("Leak") && !revision.packet.contains("hide this"));
    let head = github.records().head_of(1);
    assert_eq!(
        world.sh(&format!("git show {head}:a.txt; git rev-list --count main..{head}")),
        "a\na\n2"
    );
    assert!(github.records().posts.is_empty());

    world.dualloop("approve 2").exits(0);
    let [(path, reply)] = &github.records().posts.clone()[..] else { panic!("not one reply") };
    assert_eq!(path, "pulls/1/comments/200/replies");
    assert_mentions(reply, &[&head]);
    serve(
        &github,
        "pulls/1/comments",
        json!([comment(200, "writer", "a.txt", "Again"), comment(201, "writer", "a.txt", reply)]),
    );
    world.dualloop("follow").exits(0).says(&["nothing new"]);
    assert_eq!([world.dispatches("a").len(), world.dispatches("b").len()], [2, 1]);
}

#[test]
fn a_failed_job_is_corrected_once_all_have_ended_and_rounds_are_bounded() {
    let Some((world, github)) = opened("follow.rounds = 1") else { return };
    let fail = |id: u64, other: Value| {
        let job = |id, end| json!({"id": id, "name": "test", "conclusion": end, "output": {}});
        let path = format!("commits/{}/check-runs", github.records().head_of(1));
        serve(&github, &path, json!({"check_runs": [job(id, json!("failure")), job(9, other)]}));
        serve(
            &github,
            &format!("actions/jobs/{id}/logs"),
            json!("a.txt:1: wrong\n##[error]Exit 1\nCleaning up\n"),
        );
    };
    fail(1, Value::Null);
    world.dualloop("follow").exits(0).says(&["nothing new"]);
    fail(1, json!("success"));
    world.dualloop("follow").exits(0);
    let prompt = world.dispatches("a").remove(1).packet;
    assert!(prompt.contains("a.txt:1: wrong") && !prompt.contains("Cleaning up"), "{prompt}");
    fail(2, json!("success"));
    world.dualloop("follow").exits(3).says(&["1 round"]);
    assert_eq!(world.dispatches("a").len(), 2);
}

#[test]
fn a_correction_that_fails_or_is_over_the_budget_is_not_pushed() {
    let Some((world, github)) = opened("follow.budget = 0.5") else { return };
    let head = github.records().head_of(1);
    world.script(
        "b",
        &["", r#"echo '# TODO: later' > b.txt; report '{"status": "failed", "cost_usd": 1}'"#],
    );
    let review =
        json!({"id": 5, "user": {"login": "writer"}, "state": "CHANGES_REQUESTED", "body": "No"});
    serve(&github, "pulls/1/reviews", json!([review]));
    world.dualloop("follow").exits(1).says(&["budget is spent", "stays as it is"]);
    world.dualloop("follow").exits(3).says(&["waits for a packet"]);
    assert_eq!((github.records().head_of(1), world.dispatches("b").len()), (head, 2));
}

#[test]
fn a_short_rate_limit_is_waited_out_and_no_call_is_made_during_a_long_one() {
    let Some((world, github)) = opened("") else { return };
    github.records().limits.push((429, "Retry-After: 1\r\n".into()));
    world.dualloop("follow").exits(0).says(&["nothing new"]);
    let reset = Timestamp::now().as_second() + 3_600;
    github
        .records()
        .limits
        .push((403, format!("X-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: {reset}\r\n")));
    world.dualloop("follow").exits(2).says(&["rate limit", "Try again after"]);
    let requests = github.records().requests;
    world.dualloop("follow").exits(2).says(&["rate limit"]);
    assert_eq!(github.records().requests, requests);
}

#[test]
fn each_packet_has_a_checked_pull_request_and_a_squash_or_a_closing_is_seen() {
    let Some((world, github)) = hosted() else { return };
    let tells = r#"echo a > a.txt; report '{"subject": "Add a", "summary": "It was missing."}'"#;
    let needs_c = packet("d").check("test -s c.txt");
    world.plan([packet("a").does([tells]), packet("b").after("a"), packet("c"), needs_c]);
    world.dualloop("run ../plan.toml --pr each --slots 1").exits(0);
    let pulls = github.records().pulls.clone();
    assert_eq!(pulls[0]["title"], "Add a");
    assert!(pulls[0]["body"].as_str().unwrap().starts_with("It was missing.\n\n<details>"));
    assert_eq!(format!("acme:{}", pulls[1]["base"].as_str().unwrap()), pulls[0]["head"]["label"]);
    assert_eq!(files_of(&world, &github, 2), "README a.txt b.txt");
    assert_mentions(&files_of(&world, &github, 4), &["c.txt d.txt"]);

    let squash = world.sh("git clone -q ../remotes/acme/shop.git -b main ../forge; cd ../forge
        echo a > a.txt; git add -A; git commit -qm 'Add a (#1)'; git push -q; git rev-parse HEAD");
    let merged =
        json!({"state": "closed", "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": squash});
    github.records().pulls[0].as_object_mut().unwrap().extend(merged.as_object().unwrap().clone());
    github.records().pulls[3]["state"] = json!("closed");
    world.dualloop("follow").exits(0).says(&["pull/1, on GitHub"]);
    assert_eq!(github.records().pulls[1]["base"], "main");
    assert_eq!(world.sh(&format!("git rev-parse {}^", github.records().head_of(2))), squash);
    assert_eq!(files_of(&world, &github, 3), "README a.txt c.txt");
    assert_mentions(world.packet("a").reason(), &["Pull main"]);
    assert_eq!(world.packet("d").state, State::Skipped);
    world.sh("git pull -q");
    assert!(world.packet("a").merged);
    assert_eq!(github.records().pulls.len(), 4);
}

#[test]
fn the_daemon_follows_if_the_settings_say_so() {
    let Some((world, github)) = opened("follow.every = '1s'\nactions.reply.confirm = false") else {
        return;
    };
    serve(&github, "pulls/1/comments", json!([comment(7, "writer", "b.txt", "More")]));
    let daemon = world.start("daemon");
    eventually("the reply", || github.records().posts.first().cloned());
    daemon.await_stderr("nothing new");
    assert_eq!(world.dispatches("b").len(), 2);
    daemon.signal(rustix::process::Signal::TERM);
    daemon.wait().exits(130);
}
