//! Which agent a node starts, and for which roles.

use super::nodes_of;
use crate::harness::{World, assert_mentions, packet};

#[test]
fn a_nodes_own_agent_definition_wins_and_only_command_agents_are_sent() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world.stand_in_for("claude");
    let theirs =
        "[agents.own]\ncommand = 'echo theirs > a.txt'\n[agents.claude]\nenv.KEY = 'secret'";
    server.use_only_nodes("", theirs);
    world.write("../north/.config/dualloop/config.toml", "agents.own.command = 'echo own > a.txt'");
    let _node = server.node("north", "");
    let with_key = packet("b").with("agent", "claude").does(["echo \"key=${KEY-}\" > b.txt"]);
    world.plan([packet("a").with("agent", "own"), with_key]);
    world.run("").exits(0);
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["own\n", "key=\n"]);
}

#[test]
fn what_no_machine_has_is_named() {
    let world = World::new();
    world.plan([packet("a").with("on", "gpu")]);
    world.run("").exits(2).says(&["`on`", "[remote]"]);

    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "--label gpu");
    world.run("--agent codex").exits(3).says(&["No machine with `gpu` has the agent `codex`"]);
}

#[test]
fn a_reviewer_and_a_question_go_to_a_node_whose_slot_is_set_up_once() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    let project = "[project]\nsetup = 'echo \"${NODE-}\" >> $CONTROL/set-up'\nfix = 'sed -i s/teh/the/ a.txt'";
    server.use_only_nodes("", project);
    let _node = server.node("north", "--slots 1");
    let approval = r#"echo '{"status": "done", "findings": []}' > "$DUALLOOP_RESULT""#;
    let reviewed =
        packet("a").with("criteria", "It is spelt well").does(["echo teh > a.txt", approval]);
    world.plan([reviewed, packet("b")]);
    world.run("").exits(0);
    assert_eq!(nodes_of(&world, "a"), ["north", "north"]);
    assert_eq!(world.read("a.txt"), "the\n");
    assert_eq!(world.read("../control/set-up").matches("north").count(), 1);

    let answer = r#"printf '{"status": "done", "summary": "On %s."}' $NODE > "$DUALLOOP_RESULT""#;
    world.write("../answer.sh", answer);
    let asked = format!("[agents.oracle]\ncommand = ['sh', '{}']", world.path("../answer.sh"));
    server.use_only_nodes("", &asked);
    world.dualloop("ask Where? --agent oracle").exits(0).says(&["On north."]);
}

#[test]
fn a_scheduled_task_runs_on_a_node_and_hears_of_its_last_execution() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world.commit("echo Look around. > skill.md");
    server.use_only_nodes("", "[tasks.daily]\nskill = 'skill.md'\nwrites = 'log'");
    let _node = server.node("north", "");
    world.script("daily", &[r#"echo $NODE >> log; report '{"summary": "All green"}'"#]);
    for _ in 0..2 {
        world.dualloop("task run daily").exits(0).says(&["daily: done", "All green"]);
    }
    assert_eq!(world.read("log"), "north\nnorth\n");
    assert_mentions(&world.dispatches("daily")[1].packet, &["Look around.", "All green"]);
}

#[test]
fn a_node_that_cannot_set_up_or_start_the_worker_is_passed_over() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("attempts = 2", "[project]\nsetup = 'test \"${NODE-}\" != east'");
    let _nodes = ["east", "north", "south"].map(|name| server.node(name, "--slots 1"));
    world.plan([packet("a").does(["test $NODE != north; echo a > a.txt"])]);
    world.run("").exits(0).says(&["On east: The project's set-up failed"]);
    assert_eq!(nodes_of(&world, "a"), ["north", "south"]);
}
