//! The dashboard's buttons and forms, in a real browser.

use serde_json::json;

use super::ASK;
use crate::actions::{each, sender};
use crate::harness::{World, assert_mentions, held, packet};

const BACKSPACE: char = '\u{e003}';
const TAB: char = '\u{e004}';
const ENTER: char = '\u{e007}';

#[test]
fn an_answer_is_typed_while_the_run_moves_on_and_is_taken_up_at_once() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.await_text("h1", "No plan has been run here");
    world.plan([
        packet("a").does([ASK, "touch a.txt"]),
        packet("b").does([&format!("await next; {ASK}"), "touch b.txt"]),
        held("c"),
    ]);
    let run = world.start_run("");

    browser.await_text(".need", "Which colour?");
    browser.click(".need textarea[name=text]", "");
    browser.type_keys("Vermi");
    world.announce("next");
    browser.await_true("document.title.startsWith('(2) running')");
    browser.type_keys(&format!("lion 1{TAB}{ENTER}"));
    browser.await_text(".graph .done", "a");
    assert_mentions(&world.dispatches("a")[1].packet, &["Vermilion 1"]);

    browser.click("button", "Stop");
    run.wait().exits(130);
    browser.await_text(".need", "It was stopped.");
    browser.assert_no_console_errors();
}

#[test]
fn a_workers_request_is_granted_and_a_failure_retried_and_the_run_outlives_the_dashboard() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.settings("attempts = 1");
    let requested = r#"report '{"status": "blocked", "question": "May I?", "files": ["more.py"], "allow": ["stubs"]}'"#;
    world.plan([
        packet("a").does([requested, "echo '# TODO' > more.py"]),
        packet("b").check("test -s b.txt").does(["touch b.txt", "await go; echo b > b.txt"]),
    ]);
    world.run("").exits(1);
    let ui = world.dashboard();
    browser.open(&ui.address);

    browser.click(".need textarea[name=text]", "");
    browser.type_keys("Remove nothing.");
    browser.await_text("button", "Answer without granting");
    browser.click(".wish label", "more.py");
    browser.click(".wish label", "stubs");
    browser.click(".need.ask a", "a");
    browser.await_text("h1", "Write a");
    browser.click("a", "The run");
    browser.await_text(".graph", "a");
    browser.click("button", "Answer and grant");
    browser.await_absent(".wish");
    browser.click("button", "Retry");
    browser.await_absent(".need.bad");
    browser.await_text(".outcome", "when you press Resume");
    browser.click("button", "Resume");
    browser.await_text(".heading", "running");
    browser.await_absent(".outcome .card");
    browser.assert_no_console_errors();
    drop((browser, ui));
    world.announce("go");
    world.await_no_process();
    assert_eq!(world.merged().len(), 2);
    assert_eq!(world.read("more.py"), "# TODO\n");
    assert_mentions(&world.dispatches("a")[1].packet, &["Remove nothing."]);
}

#[test]
fn a_question_from_a_scheduled_plan_is_answered_on_the_first_page() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.settings("[tasks.night]\nplan = '../plan.toml'");
    world.plan([packet("a").does([ASK, "touch a.txt"])]);
    world.dualloop("task run night").exits(3);
    let ui = world.dashboard();
    browser.open(&ui.address);

    browser.await_text(".need", "in the task night");
    browser.click(".need textarea[name=text]", "");
    browser.type_keys(&format!("  {TAB}{ENTER}"));
    browser.await_true("document.activeElement.matches('textarea:invalid')");
    browser.type_keys(&format!("Teal{TAB}{ENTER}"));
    browser.await_absent(".need");
    world.dualloop("task run night").exits(0);
    assert_mentions(&world.dispatches("a")[1].packet, &["Teal"]);
    browser.assert_no_console_errors();
}

#[test]
fn a_spent_budget_is_raised_and_a_refusal_is_shown_in_the_commands_words() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.plan([
        packet("a").does([r#"touch a.txt; report '{"cost_usd": 2}'"#]),
        packet("b").after("a"),
    ]);
    world.run("--budget 1").exits(1);
    let ui = world.dashboard();
    browser.open(&ui.address);

    browser.click("input[name=budget]", "");
    browser.type_keys(&format!("5x{ENTER}"));
    browser.await_text(".outcome .bad", "write an amount");
    browser.type_keys(&format!("{BACKSPACE}{BACKSPACE}2{ENTER}"));
    browser.await_text(".outcome .bad", "has cost $2.00 already");
    browser.type_keys(&format!("0{ENTER}"));
    browser.await_text(".heading", "2 of 2 packets landed, merged");
}

#[test]
fn an_action_is_shown_exactly_and_its_card_stays_in_its_place() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.settings("[actions.send]\ncommand = 'await go; cat >> ../sent'");
    world.plan([sender("a", "send", "first\u{202e}"), sender("b", "send", "नमस्ते").after("a")]);
    world.run("").exits(3);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.await_text(".need", r#"["sh", "-c", "await go; cat >> ../sent"]"#);
    browser.await_text(".need pre", r"first\u{202e}");

    browser.await_text(".need pre", "नमस्ते");
    let second = "document.querySelectorAll('.need')[1].getBoundingClientRect().top + scrollY";
    let place = browser.eval(second);

    browser.click("button", "Approve");
    browser.await_text(".need.busy", "action 1");
    assert_eq!(browser.eval(second), place);
    world.announce("go");
    browser.await_text(".need.good", "action 1");
    assert_eq!(browser.eval(second), place);
    browser.eval("document.querySelector('.need .primary').dispatchEvent(new MouseEvent('click', {detail: 2}))");
    browser.click("button", "Reject");
    browser.await_absent(".need button");
    browser.await_text(".outcome", "rejected");
    assert_eq!(each(&world, "state"), ["done", "rejected"]);
    assert_eq!(world.read("../sent"), "first\u{202e}");
    browser.assert_no_console_errors();
}

#[test]
fn lessons_are_dropped_and_friction_is_improved_on_or_resolved() {
    let world = crate::improving::with_history(3);
    let Some(browser) = world.browser() else { return };
    crate::improving::proposes(&world, "Write the word tidy.");
    world.dualloop("lessons add 'Run `make` first.'").exits(0);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.click("nav a", "Lessons");
    browser.await_text("td code", "make");
    browser.click("button", "Drop");
    browser.await_text(".empty", "no lessons");
    browser.click("button", "Resolve");
    browser.await_text(".outcome", "afresh");

    assert_eq!(ui.press(&json!({"command": "improve", "keep": false}))["ok"], true);
    browser.await_text("pre", "+Write the word tidy.");
    browser.click("button", "Keep this change");
    browser.await_absent("pre");
    assert_mentions(&world.read("dualloop.md"), &["Write the word tidy."]);
    browser.assert_no_console_errors();
}
