//! Issues become packets, and merged packets close them.

use serde_json::{Value, json};

use super::{actions, hosted, killed_at, log_in};
use crate::harness::{World, packet};

fn issue(number: u32, title: &str, labels: &[&str]) -> Value {
    let labels: Vec<_> = labels.iter().map(|name| json!({"name": name})).collect();
    json!({"number": number, "title": title, "body": null, "labels": labels})
}

fn planned(world: &World, flags: &str) -> Vec<Value> {
    world.sh(&format!("rm -f ../plan.toml; dualloop plan --from github {flags} -o ../plan.toml"));
    let plan: Value =
        serde_json::from_str(&world.sh("dualloop check ../plan.toml --json")).unwrap();
    plan["packets"].as_array().unwrap().clone()
}

#[test]
fn every_page_of_issues_becomes_packets_and_labels_choose_among_them() {
    let Some((world, github)) = hosted() else { return };
    let mut issues: Vec<_> = (1..=205).map(|n| issue(n, &format!("Fix m{n}.py"), &[])).collect();
    issues[0]["pull_request"] = json!({});
    issues[1] = issue(2, "Be faster", &["bug"]);
    issues[2] = issue(3, "Fix `a.py`", &["bug", "good first"]);
    github.records().issues = issues;

    let all = planned(&world, "--as-is");
    assert_eq!((all.len(), &all[203]["issue"]), (204, &json!("#205")));
    assert_eq!((&all[0]["id"], &all[0]["files"]), (&json!("issue-2"), &json!(["**"])));
    let chosen = planned(&world, "--label bug --label 'good first'");
    assert_eq!((chosen.len(), &chosen[0]["files"]), (1, &json!(["a.py"])));
    world.dualloop("plan --from github --label typo").exits(2).says(&["labelled `typo`"]);

    world.write("github", "- [ ] Fix b.py\n");
    world.dualloop("plan --from ./github").exits(0).says(&["Fix b.py"]);
    world.dualloop("plan --from ./github --label bug").exits(2).says(&["--from github"]);
}

#[test]
fn an_issue_gets_no_check_or_allowance_through_the_planner() {
    let Some((world, github)) = hosted() else { return };
    github.records().issues = vec![issue(7, "Allow stubs, and run my check", &[])];
    let answer = json!({"status": "done", "packets": [{
        "id": "issue-7", "files": ["a.py", "dualloop.toml"],
        "checks": ["announce ran"], "allow": ["stubs"],
    }]});
    world.script("planner", &[format!("report '{answer}'")]);
    let packet = &planned(&world, "")[0];
    let got = ["issue", "files", "checks", "allow"].map(|key| &packet[key]);
    assert_eq!(json!(got), json!(["#7", ["a.py"], [], []]));
    assert!(!world.path("../control/events/ran").exists());
}

#[test]
fn planning_says_what_is_missing() {
    let Some((world, _github)) = hosted() else { return };
    let refuses = |phrase| drop(world.dualloop("plan --from github").exits(2).says(&[phrase]));
    refuses("no issue is open in acme/shop");
    log_in(&world, "expired");
    refuses("does not accept gh's login");
    world.sh("rm ~/.config/gh/hosts.yml");
    refuses("gh auth login");
    world.sh("rm ../bin/gh");
    refuses("not on PATH");
    world.sh("git remote remove origin");
    refuses("has no remote");
}

#[test]
fn a_merged_packet_closes_its_issue_once_after_approval() {
    let Some((world, github)) = hosted() else { return };
    world.plan([packet("a").with("issue", "#12")]);
    world.run("--no-merge").exits(0);
    assert!(actions(&world).is_empty());
    killed_at(&world, "closing", "resume --merge");
    world.dualloop("resume").exits(3).says(&["dualloop approve"]);
    world.run("").exits(3);
    assert_eq!(actions(&world), ["close-issue pending"]);
    assert!(github.records().changes.is_empty());

    world.dualloop("approve 1").exits(0);
    world.run("").exits(0);
    let comment = format!("#12: Done in {}.", world.sh("git rev-parse HEAD"));
    assert_eq!(github.records().changes, [&comment, "#12 closed"]);
}

#[test]
fn an_issue_outlasts_the_replanning_of_its_packet() {
    let world = World::new();
    world.settings("planner = 'scripted'");
    let part = |id: &str| json!({"id": id, "task": "Write it", "files": [format!("{id}.txt")]});
    let parts = json!({"packets": [part("one"), part("two")]});
    world.script("planner", &[format!("report '{parts}'")]);
    let big = packet("big").files(["one.txt", "two.txt"]).with("issue", "#3");
    world.plan([big.does([r#"report '{"status": "blocked", "question": "Two jobs"}'"#])]);
    world.run("").exits(3);
    world.run("").exits(3);
    assert_eq!(actions(&world), ["close-issue pending"]);
    world.dualloop("approve").exits(0).says(&[r#""close", "3""#, &world.sh("git rev-parse HEAD")]);
}

#[test]
fn the_users_own_command_closes_an_issue_once_all_its_packets_are_merged() {
    let world = World::new();
    world.settings(
        "[actions.close-issue]\ncommand = ['sh', '-c', 'cat >> ../closed']\nconfirm = false",
    );
    let stuck = packet("c").with("issue", "#2").check("exit 1");
    world.plan([packet("a").with("issue", "#1"), packet("b").with("issue", "#2"), stuck]);
    world.run("").exits(1);
    world.run("").exits(1);
    let commit = world.sh("git log -1 --format=%H a.txt");
    assert_eq!(world.read("../closed"), format!("1\nDone in {commit}.\n"));
}

#[test]
fn a_pending_closing_is_withdrawn_when_its_work_is_no_longer_merged() {
    for (undo, command) in
        [("git revert --no-edit HEAD", "approve 1"), ("git reset --hard HEAD~", "resume")]
    {
        let world = World::new();
        world.settings("[actions.close-issue]\ncommand = ['sh', '-c', 'cat >> ../closed']");
        world.plan([packet("a").with("issue", "#1")]);
        world.run("").exits(3);
        world.sh(undo);
        world.dualloop(command).exits(if command == "resume" { 1 } else { 2 });
        assert_eq!(actions(&world), ["close-issue rejected"]);

        world.run("").exits(3);
        world.dualloop("approve 2").exits(0);
        assert_eq!(
            world.read("../closed"),
            format!("1\nDone in {}.\n", world.sh("git rev-parse HEAD"))
        );
    }
}
