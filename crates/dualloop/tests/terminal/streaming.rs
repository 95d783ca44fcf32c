//! `--json` on a terminal: the output is still meant for a program.

use crate::bare_machine::{DUALLOOP, Machine};
use crate::pty::Terminal;
use crate::{finish, run};

#[test]
fn no_board_is_drawn_and_nothing_is_asked() {
    let machine = Machine::new();
    let mut command = run(&machine, 1);
    command.arg("--json");
    let mut terminal = Terminal::open(command, 80, 200);
    terminal.wait_for(|screen| screen.contains("attempt_started"));
    let (screen, bytes) = finish(terminal, &machine);
    assert!(screen.contains(r#""type":"ended""#) && !bytes.contains("0/1 landed"), "{bytes}");

    let mut goal = machine.command(DUALLOOP, &["run", "--goal", "Write it", "--json"]);
    goal.env("TERM", "xterm-256color");
    assert!(Terminal::open(goal, 80, 200).exits(2).contains("Pass --yes"));
}
