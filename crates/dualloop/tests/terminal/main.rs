//! What a run looks like: in a real pseudo-terminal, and through a pipe.

#[path = "../bare_machine/mod.rs"]
mod bare_machine;
mod bridge;
mod choose_agent;
mod confirm_plan;
mod pty;
mod streaming;

use std::process::Command;

use bare_machine::{DUALLOOP, Machine, output_of};
use pty::Terminal;

/// A worker that tries to retitle and clear the terminal, then waits until the test releases it or
/// ends.
const WORKER: &str = r#"#!/bin/sh
printf 'pondering \033]0;hijacked\007\033[2J漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字\n'
while [ -d "$HOME" ] && [ ! -e "$HOME/go" ]; do sleep 0.1; done
echo done >"$DUALLOOP_PACKET_ID.txt"
echo '{"status": "done"}' >"$DUALLOOP_RESULT"
"#;

/// Makes a repository, and returns the command that runs that many packets in it at once.
fn run(machine: &Machine, packets: usize) -> Command {
    let packet = |n| format!("[[packet]]\nid = 'p{n}'\ntask = 'Task {n}'\nfiles = 'p{n}.txt'\n");
    machine.write("work/plan.toml", &(1..=packets).map(packet).collect::<String>());
    machine.write(
        "work/dualloop.toml",
        "agent = 'w'\nstall = '1m'\nattempts = 1\n[project]\nchecks = 'true'\n\
         [agents.w]\ncommand = ['worker']\n",
    );
    machine.write("bin/worker", WORKER);
    machine.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    for args in [&["init", "-b", "main"][..], &["add", "-A"], &["commit", "-m", "Start"]] {
        output_of(&mut machine.command("git", args), 0);
    }
    let slots = packets.to_string();
    let mut command = machine.command(DUALLOOP, &["run", "plan.toml", "--slots", &slots]);
    command.env("TERM", "xterm-256color");
    command
}

fn let_workers_finish(machine: &Machine) {
    machine.write("home/go", "");
}

/// Finishes the run, and returns the last screen and all the raw output.
fn finish(mut terminal: Terminal, machine: &Machine) -> (String, String) {
    let_workers_finish(machine);
    (terminal.exits(0), String::from_utf8_lossy(&terminal.received).into_owned())
}

fn has_colour(bytes: &str) -> bool {
    let mut sequences = bytes.split("\x1b[").skip(1);
    sequences.any(|rest| rest.trim_start_matches(|c: char| !c.is_alphabetic()).starts_with('m'))
}

#[test]
fn each_slot_has_one_live_line_which_is_gone_at_the_end() {
    let machine = Machine::new();
    let mut terminal = Terminal::open(run(&machine, 2), 30, 72);
    let screen =
        terminal.wait_for(|s| s.matches("pondering").count() == 2 && s.contains("0/2 landed"));
    let board: Vec<_> = screen.lines().skip_while(|line| !line.contains("pondering")).collect();
    assert!(board[0].starts_with("    slot 1 p1  attempt 1  pondering 漢字"), "{screen}");
    assert!(board[1].starts_with("    slot 2 p2  attempt 1  pondering 漢字"), "{screen}");
    assert!(board[1].contains('…') && board[1].ends_with('s'), "{screen}");

    let (screen, bytes) = finish(terminal, &machine);
    assert!(screen.contains("started p1") && screen.contains("landed p2"), "{screen}");
    assert!(screen.contains("done: 2 of 2 packets landed"), "{screen}");
    assert!(!screen.contains("pondering") && !screen.contains("/2 landed"), "{screen}");
    assert!(has_colour(&bytes));
    assert!(!bytes.contains("hijacked") && !bytes.contains("\x1b[2J"));
}

#[test]
fn a_small_terminal_counts_the_slots_that_do_not_fit() {
    let machine = Machine::new();
    let mut terminal = Terminal::open(run(&machine, 6), 10, 36);
    let screen = terminal.wait_for(|screen| {
        let last: Vec<_> = screen.trim_end().lines().rev().take(4).collect();
        matches!(last[..], [totals, more, second, first] if totals.ends_with("0/6 landed")
            && more.ends_with("and 4 more busy slots")
            && second == "    slot 2 p2  attempt 1  pondering…"
            && first == "    slot 1 p1  attempt 1  pondering…")
    });
    assert!(screen.contains("started p6"), "{screen}");
    finish(terminal, &machine);
}

#[test]
fn no_color_is_live_without_colour() {
    let machine = Machine::new();
    let mut command = run(&machine, 1);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::open(command, 24, 80);
    terminal.wait_for(|screen| screen.contains("pondering"));
    let (_, bytes) = finish(terminal, &machine);
    assert!(!has_colour(&bytes), "{bytes:?}");
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let machine = Machine::new();
    let mut command = run(&machine, 1);
    command.env("TERM", "dumb");
    let (_, bytes) = finish(Terminal::open(command, 24, 80), &machine);
    assert!(bytes.contains("landed p1") && !bytes.contains('\x1b'), "{bytes:?}");
}

#[test]
fn a_pipe_gets_plain_lines() {
    let machine = Machine::new();
    let_workers_finish(&machine);
    let output = output_of(&mut run(&machine, 1), 0);
    assert!(output.contains("landed p1") && !output.contains(['\x1b', '\r']), "{output:?}");
}

#[test]
fn a_run_outlives_its_terminal() {
    let machine = Machine::new();
    let mut terminal = Terminal::open(run(&machine, 1), 24, 80);
    terminal.wait_for(|screen| screen.contains("pondering"));
    drop(terminal.master);
    let_workers_finish(&machine);
    assert!(terminal.child.wait().unwrap().success());
    assert!(machine.path("work/p1.txt").exists());
}

#[test]
fn a_run_outlives_its_pipe() {
    let machine = Machine::new();
    let_workers_finish(&machine);
    let (_, writer) = std::io::pipe().unwrap();
    let mut command = run(&machine, 1);
    assert!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
    assert!(machine.path("work/p1.txt").exists());
}

#[test]
fn a_broken_check_comes_with_the_offer_to_have_the_first_packet_fix_it() {
    let machine = Machine::new();
    let command = run(&machine, 1);
    let settings =
        "agent = 'w'\nproject.checks = 'test -e p1.txt'\nagents.w.command = ['worker']\n";
    machine.write("work/dualloop.toml", settings);
    let mut terminal = Terminal::open(command, 50, 120);
    let screen = terminal.answer("Esc to cancel", "yes\r");
    assert!(screen.contains("broken without it"), "{screen}");

    let (screen, _) = finish(terminal, &machine);
    assert!(screen.contains("done: 1 of 1 packet landed"), "{screen}");
}
