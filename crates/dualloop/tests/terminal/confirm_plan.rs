//! `run --goal` on a terminal: the user reads the plan, and runs, edits or cancels it.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::bare_machine::{DUALLOOP, Machine, output_of};
use crate::pty::Terminal;

const QUESTION: &str = "Esc to cancel";

const AGENT: &str = r#"#!/bin/sh
if [ "$DUALLOOP_ROLE" = planner ]; then
  echo pondering
  while [ -e "$HOME/hold" ]; do sleep 0.02; done
  cat "$HOME/proposal" >"$DUALLOOP_RESULT"
else
  echo "$DUALLOOP_PACKET_ID" >a.txt
fi
"#;

const PROPOSAL: &str = r#"{"status": "done", "packets": [{"id": "first", "task": "Write a",
    "files": ["a.txt"], "allow": ["stubs"],
    "checks": ["true", "true 2", "true 3", "true 4", "echo \u001b]0; test -s a.txt #\u0007"]}]}"#;

fn project() -> Machine {
    let machine = Machine::new();
    machine.write("bin/worker", AGENT);
    machine.write("home/proposal", PROPOSAL);
    machine.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    machine.write("work/dualloop.toml", "agent = 'w'\nagents.w.command = ['worker']\n");
    for args in [&["init", "-b", "main"][..], &["add", "-A"], &["commit", "-m", "Start"]] {
        output_of(&mut machine.command("git", args), 0);
    }
    machine
}

fn open(machine: &Machine, editor: &str) -> Terminal {
    machine.write("bin/editor", &format!("#!/bin/sh\nshift\n{editor}\n"));
    let mut command = machine.command(DUALLOOP, &["run", "--goal", "Write it"]);
    command.env("TERM", "xterm-256color").env("EDITOR", "editor --wait").process_group(0);
    Terminal::open(command, 80, 200)
}

fn signal(terminal: &Terminal, signal: Signal) {
    kill_process_group(Pid::from_child(&terminal.child), signal).expect("it is running");
}

fn work(machine: &Machine) -> Option<String> {
    fs::read_to_string(machine.path("work/a.txt")).ok()
}

#[test]
fn every_check_and_allowance_is_shown_before_the_run() {
    let machine = project();
    let mut terminal = open(&machine, "");
    let screen = terminal.answer(QUESTION, "\r");
    assert!(screen.contains(r"check: echo \u{1b}]0; test -s a.txt #\u{7}"), "{screen}");
    assert!(screen.contains("allows: stubs"), "{screen}");
    terminal.exits(0);
    assert_eq!(work(&machine).as_deref(), Some("first\n"));
}

#[test]
fn cancelling_keeps_the_plan_and_an_early_enter_is_no_consent() {
    let machine = project();
    for keys in ["cancel\r", "\x03"] {
        machine.write("home/hold", "");
        let mut terminal = open(&machine, "");
        terminal.answer("pondering", "\r");
        fs::remove_file(machine.path("home/hold")).unwrap();
        terminal.answer(QUESTION, keys);
        let screen = terminal.exits(130);
        assert_eq!(work(&machine), None);
        let kept = screen.lines().find_map(|line| line.split_once("kept: dualloop run "));
        output_of(&mut machine.command(DUALLOOP, &["check", kept.expect(&screen).1]), 0);
    }
}

#[test]
fn an_edited_plan_is_validated_and_shown_again() {
    let machine = project();
    let mut terminal = open(&machine, r#"sed -i 's/"bad id"/"second"/; s/"first"/"bad id"/' "$1""#);
    let asks_after = |text: &'static str| {
        move |screen: &str| screen.split_once(text).is_some_and(|(_, rest)| rest.contains(QUESTION))
    };
    terminal.answer(QUESTION, "edit\r");
    terminal.wait_for(asks_after("`bad id` is not an id"));
    terminal.answer("cannot run as it is", "\r");
    terminal.wait_for(asks_after("second  Write a"));
    terminal.answer(QUESTION, "\r");
    terminal.exits(0);
    assert_eq!(work(&machine).as_deref(), Some("second\n"));
}

#[test]
fn an_interrupt_cancels_only_if_it_ends_the_editor() {
    const WAITS: &str = r#"echo editing; while [ -d "$HOME" ]; do sleep 0.02; done"#;
    let machine = project();
    let interrupted = |editor: &str| {
        let mut terminal = open(&machine, editor);
        terminal.answer(QUESTION, "edit\r");
        terminal.wait_for(|screen| screen.contains("editing"));
        signal(&terminal, Signal::INT);
        terminal
    };
    assert!(interrupted(WAITS).exits(130).contains("The plan is kept"));

    let mut terminal = interrupted(&format!("trap 'exit 0' INT; {WAITS}"));
    terminal.wait_for(|s| s.split_once("editing").is_some_and(|(_, rest)| rest.contains(QUESTION)));
    terminal.answer(QUESTION, "\r");
    terminal.exits(0);
}

#[test]
fn the_question_can_be_terminated() {
    let machine = project();
    let mut terminal = open(&machine, "");
    terminal.wait_for(|screen| screen.contains(QUESTION));
    signal(&terminal, Signal::TERM);
    assert_eq!(terminal.child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
}
