//! Choosing an agent: by answering on a terminal, and by flags without one.

use std::fs;

use crate::bare_machine::{DUALLOOP, Machine, output_of};
use crate::pty::Terminal;

const FIRST: &str = "Esc to cancel";
const SECOND: &str = "nobody";
const UP: &str = "\x1b[A";

/// A project with a makefile. Its claude and codex only leave a sign that they were run.
fn project() -> Machine {
    let machine = Machine::new();
    for agent in ["bin/claude", "bin/codex"] {
        machine.write(agent, "#!/bin/sh\necho >\"$HOME/agent-ran\"\n");
    }
    machine.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    machine.write("work/Makefile", "test:\n\ttrue\n");
    machine.write("work/plan.toml", "[[packet]]\nid = 'a'\ntask = 'Do'\nfiles = 'a.txt'\n");
    for args in [&["init", "-b", "main"][..], &["add", "-A"], &["commit", "-m", "Start"]] {
        output_of(&mut machine.command("git", args), 0);
    }
    machine
}

/// The user's own agent, `mine`, is the cheapest. It does the work once `go` exists.
fn project_with_a_worker() -> Machine {
    let machine = project();
    let work =
        r#"[ -e "$HOME/go" ] && echo a >a.txt && echo '{"status": "done"}' >"$DUALLOOP_RESULT""#;
    machine.write("bin/worker", &format!("#!/bin/sh\n{work}\n"));
    let settings = "attempts = 1\nagents.mine.command = ['worker']\n\
        models.mine.small = { input = 0, output = 0 }\n";
    machine.write("home/.config/dualloop/config.toml", settings);
    machine
}

fn open(machine: &Machine, args: &[&str]) -> Terminal {
    let mut command = machine.command(DUALLOOP, args);
    command.env("TERM", "xterm-256color");
    Terminal::open(command, 40, 100)
}

fn written(machine: &Machine) -> String {
    fs::read_to_string(machine.path("work/dualloop.toml")).expect("the settings")
}

#[test]
fn init_offers_the_cheapest_first_and_then_a_stronger_agent() {
    let machine = project();
    let mut terminal = open(&machine, &["init"]);
    let screen = terminal.answer(FIRST, "\r");
    let offers: Vec<_> = screen.lines().filter(|line| line.ends_with(" out")).collect();
    assert!(offers[0].starts_with("> claude:haiku") && offers[0].contains("$0.10 in"), "{screen}");
    assert!(offers[1].contains("codex:gpt-6-luna") && !screen.contains("gemini"), "{screen}");
    terminal.answer(SECOND, "\r");
    terminal.exits(0);

    let settings = written(&machine);
    assert!(settings.contains("\nagent = [\"claude:haiku\", \"claude:sonnet\"]\n"), "{settings}");
    assert!(settings.contains("\nchecks = \"make test\"\n"), "{settings}");
    assert!(!machine.path("home/agent-ran").exists());
}

#[test]
fn an_answer_can_be_typed_and_the_second_agent_declined() {
    let machine = project();
    let mut terminal = open(&machine, &["init"]);
    terminal.answer(FIRST, "luna\r");
    terminal.answer(SECOND, "nob\r");
    terminal.exits(0);
    assert!(written(&machine).contains("\nagent = \"codex:gpt-6-luna\"\n"));
}

#[test]
fn escape_and_interrupt_write_nothing_and_restore_the_terminal() {
    let machine = project();
    for key in ["\x1b", "\x03"] {
        let mut terminal = open(&machine, &["init"]);
        terminal.answer(FIRST, key);
        terminal.exits(130);
        assert!(!machine.path("work/dualloop.toml").exists());
    }
}

#[test]
fn run_asks_once_and_resume_remembers() {
    let machine = project_with_a_worker();
    let mut terminal = open(&machine, &["run", "plan.toml"]);
    terminal.answer(FIRST, "\r");
    terminal.answer(SECOND, "\r");
    assert!(terminal.exits(1).contains("agent = \"mine:small\""));

    machine.write("home/go", "");
    output_of(&mut machine.command(DUALLOOP, &["retry", "a"]), 0);
    open(&machine, &["resume"]).exits(0);
    assert!(machine.path("work/a.txt").exists());
}

#[test]
fn delegate_asks_too_and_the_list_wraps_round() {
    let machine = project_with_a_worker();
    let mut terminal = open(&machine, &["delegate", "Do", "--file", "a.txt"]);
    terminal.answer(FIRST, UP);
    terminal.wait_for(|screen| screen.lines().any(|line| line.starts_with("> mine  ")));
    terminal.answer("unknown price", "\x03");
    terminal.exits(130);
    assert!(!machine.path("home/agent-ran").exists());
}

#[test]
fn a_packet_with_its_own_agent_needs_no_answer() {
    let machine = project_with_a_worker();
    machine.write("home/go", "");
    let plan = "[[packet]]\nid = 'a'\ntask = 'Do'\nfiles = 'a.txt'\nagent = 'mine'\n";
    machine.write("work/own.toml", plan);
    open(&machine, &["run", "own.toml"]).exits(0);
}

#[test]
fn with_no_terminal_flags_decide_and_nothing_is_overwritten() {
    let machine = project();
    let dualloop = |args: &str, status| {
        output_of(&mut machine.command(DUALLOOP, &args.split(' ').collect::<Vec<_>>()), status)
    };
    assert!(dualloop("run plan.toml", 2).contains("no agent is named"));
    assert!(dualloop("init --agent cluade", 2).contains("no agent `cluade`"));
    fs::remove_file(machine.path("bin/codex")).unwrap();
    assert!(
        dualloop("init --agent claude --agent codex", 0).contains("warning: the agent `codex`")
    );
    assert!(dualloop("init --agent claude", 2).contains("exists already"));
    assert!(written(&machine).contains("\nagent = [\"claude\", \"codex\"]\n"));
}

#[test]
fn models_marks_the_cheapest_and_the_users_rows_outside_a_repository() {
    let machine = Machine::new();
    let row = "models.claude.haiku = { input = 3, output = 15 }";
    machine.write("home/.config/dualloop/config.toml", row);
    let models = |args: &[&str], status| {
        output_of(machine.command(DUALLOOP, &["models"]).args(args), status)
    };
    let text = models(&["claude"], 0);
    assert!(text.contains("> sonnet") && text.contains("$15.00  your settings"), "{text}");
    let json: serde_json::Value = serde_json::from_str(&models(&["--json"], 0)).unwrap();
    assert_eq!(json["models"][0]["cheapest"], true);
    assert_eq!(json["models"][1]["from_settings"], true);
    assert!(models(&["cluade"], 2).contains("Use one of claude"));
}
