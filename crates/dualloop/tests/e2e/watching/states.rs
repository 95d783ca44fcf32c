//! The dashboard shows the states and the sums that the terminal does.

use rustix::process::Signal;
use serde_json::json;

use super::ASK;
use crate::actions::sender;
use crate::adapters::replay;
use crate::harness::{World, held, packet};

#[test]
fn a_check_that_fails_only_in_the_clean_checkout_is_shown_as_failed() {
    let world = World::new();
    world.settings("attempts = 1");
    world.commit("echo made > .gitignore");
    world.plan([packet("a").check("test -e made").does(["touch a.txt made"])]);
    world.run("").exits(1);
    let route = format!("/api/page/packet?run={}&id=a", world.status().run.unwrap());
    assert_eq!(world.dashboard().get(&route)["calls"][0]["checks"][0]["verdict"], "failed");
}

#[test]
fn a_partial_cost_is_a_lower_bound_and_is_rounded_as_in_the_terminal() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.plan([packet("a").does([r#"touch a.txt; report '{"cost_usd": 0.125}'"#]), packet("b")]);
    world.run("").exits(0).says(&["at least $0.12"]);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.await_text(".heading", "at least $0.12");
    browser.click(".bar a", "Cost");
    browser.await_text("[aria-label='Cost by model']", "at least $0.06");
}

#[test]
fn an_execution_opens_as_its_history_lists_it() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.commit("echo Look. > skill.md");
    world.settings(
        "attempts = 1\n[tasks.night]\nplan = '../plan.toml'\n\
         [tasks.quiet]\nskill = 'skill.md'\n[tasks.stuck]\nskill = 'skill.md'",
    );
    world.plan([packet("a").check("test -s a.txt").does(["touch a.txt", "echo a > a.txt"])]);
    world.script("quiet", &[r#"report '{"status": "no new information", "cost_usd": 0.5}'"#]);
    world.script("stuck", &[ASK]);
    world.sh("for task in night night quiet stuck; do dualloop task run $task || true; done");
    let ui = world.dashboard();
    browser.open(&ui.address);

    for (task, row, outcome) in [
        ("night", 2, "failed"),
        ("night", 1, "done"),
        ("quiet", 1, "no new information"),
        ("stuck", 1, "failed"),
    ] {
        browser.click(".bar a", "Tasks");
        let row = format!("table[aria-label='Executions of {task}'] tr:nth-child({row})");
        browser.await_text(&format!("{row} .badge"), outcome);
        browser.click(&format!("{row} a"), "");
        browser.await_text(".heading .row .badge", outcome);
        assert_eq!(browser.eval("document.body.innerText.includes('not merged')"), false);
        assert_eq!(browser.count("main button"), 0);
        if (task, outcome) == ("night", "failed") {
            browser.await_text(".graph .failed", "a");
        }
    }
    browser.click("a", "Go to the latest");
    browser.click(".bar a", "Cost");
    browser.await_text("[aria-label='Cost by task']", "$0.50");
    browser.click(".bar a", "Past runs");
    browser.await_text("[aria-label='Past runs']", "no new information");
    browser.assert_no_console_errors();
}

#[test]
fn a_failed_action_needs_the_user_and_an_earlier_run_has_none_of_a_later_ones() {
    let world = World::new();
    world.commit("echo Look. > skill.md");
    world.settings(
        "[actions.send]\ncommand = 'false'\n[actions.post]\ncommand = 'false'\nconfirm = false\n\
         [tasks.daily]\nskill = 'skill.md'",
    );
    world.plan([packet("early")]);
    world.run("").exits(0);
    let early = world.status().run.unwrap();
    world.plan([sender("a", "send", "")]);
    world.run("").exits(3);
    let ui = world.dashboard();
    let page = ui.get(&format!("/api/page/run?run={early}"));
    assert_eq!(
        [&page["needs"], &page["status"]["actions"], &page["status"]["next"]],
        [&json!([]); 3]
    );
    assert_eq!(ui.get("/api/page/runs?limit=9")[0]["heading"]["standing"], "waiting");

    world.script("daily", &[r#"report '{"actions": [{"name": "post", "input": ""}]}'"#]);
    world.sh("dualloop approve 1 || dualloop task run daily || true");
    let page = ui.get("/api/page/run");
    assert_eq!(page["heading"]["standing"], "failed");
    let needs = page["needs"].as_array().unwrap().iter().map(|it| [&it["name"], &it["state"]]);
    assert_eq!(json!(Vec::from_iter(needs)), json!([["send", "failed"], ["post", "failed"]]));
}

#[test]
fn the_tasks_page_follows_the_daemon_and_lists_missed_firings_in_the_tasks_zone() {
    let world = crate::daemon::overdue("catch_up = false\ntimezone = 'UTC'", "true");
    let Some(browser) = world.browser() else { return };
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.click(".bar a", "Tasks");
    browser.await_text(".banner", "No daemon");
    browser.await_text("section header", "-01-01 00:00 UTC");
    let daemon = world.start("daemon");
    browser.await_absent(".banner");
    daemon.signal(Signal::TERM);
    browser.await_text(".banner", "No daemon");
    daemon.wait().exits(130);

    let world = crate::daemon::overdue("catch_up = false", "true");
    let (ui, _daemon) = (world.dashboard(), world.start("daemon"));
    browser.open(&ui.address);
    browser.click(".bar a", "Tasks");
    browser.await_text("td", "3 firings");
}

#[test]
fn the_newest_attempt_is_shown_once_a_retry_has_made_one() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.settings("attempts = 1");
    world.plan([
        packet("a").check("test -s a.txt").does(["touch a.txt", "echo a > a.txt"]),
        held("b"),
    ]);
    let (ui, run) = (world.dashboard(), world.start_run(""));
    browser.open(&ui.address);
    browser.click(".timeline a.bad", "a");
    browser.click("button", "Retry");
    browser.await_text(".calls [aria-current] .good", "Attempt 2");
    browser.await_text(".heading", "2 attempts");
    world.announce("go");
    run.wait().exits(0);
}

#[test]
fn a_built_in_agents_lost_login_live_log_and_tokens_are_shown() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.stand_in_for("claude");
    world.plan([packet("a").does([
        &format!("{}; exit 1", replay("claude-logged-out", "")),
        &format!(
            "{}; await go; touch a.txt; {}",
            replay("claude-write", "$d"),
            replay("claude-write", "$!d")
        ),
    ])]);
    world.run("--agent claude").exits(3);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.await_text(".need", "claude auth login");
    browser.click("button", "Resume");
    browser.click(".graph .implementing", "a");
    browser.await_text(".log .did", "Write: /res/tool.json");
    world.announce("go");
    browser.await_text(".call", "200 in, 40 out");
    world.dualloop("stop").exits(0);
    browser.assert_no_console_errors();
}
