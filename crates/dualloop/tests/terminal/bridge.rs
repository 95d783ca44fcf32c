//! `bridge` on a terminal: it shows what would run, and asks.

use crate::bare_machine::{DUALLOOP, Machine};
use crate::pty::Terminal;

#[test]
fn the_bridge_runs_a_request_once_its_user_says_so() {
    let machine = Machine::new();
    let declared = "actions.send.command = ['/bin/sh', '-c', 'read word; echo \"sent-$word\"']";
    machine.write("home/.config/dualloop/config.toml", declared);
    let request =
        r#"{"token": "ab", "name": "send", "input": "hello\n", "requested_by": "task t"}"#;
    machine.write("work/.dualloop/bridge/ab.request", request);
    let mut command = machine.command(DUALLOOP, &["bridge"]);
    command.env("TERM", "xterm-256color");
    let mut terminal = Terminal::open(command, 40, 200);

    let asked = terminal.answer("Esc to cancel", "run\r");
    assert!(asked.contains(r"| hello\n") && !asked.contains("sent-hello"), "{asked}");
    terminal.wait_for(|screen| screen.contains("sent-hello"));
    terminal.child.kill().unwrap();
    terminal.child.wait().unwrap();
}
