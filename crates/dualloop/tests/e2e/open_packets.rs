//! Open packets claim the files that they change, and shared files make nobody wait.

use crate::harness::{Packet, State, World, assert_mentions, packet};

fn open(id: &str) -> Packet {
    packet(id).with("open", true)
}

#[test]
fn an_open_packet_takes_free_files_but_no_scratch_and_nothing_that_a_formatter_touched() {
    let world = World::new();
    world.commit("echo old > other.txt; git commit -qm 'docs: a subject to follow' --allow-empty");
    world.settings("project.fix = 'echo formatted > other.txt'");
    let script = "echo a > a.txt; echo more >> README; echo new > new.txt; echo x > NOTES.md; echo x > run.log";
    world.plan([open("a").does([script])]);
    world.run("").exits(0);
    assert_eq!(world.sh("git show --format= --name-only"), "README\na.txt\nnew.txt");
    world.dualloop("check ../plan.toml").exits(0).says(&["took: README, new.txt"]);
    assert_mentions(
        &world.sh("cat .dualloop/handoffs/*/summary.md"),
        &["changed `README`, `new.txt`"],
    );
    assert_mentions(&world.dispatches("a")[0].packet, &["docs: a subject to follow"]);
}

#[test]
fn core_files_and_the_settings_stay_closed_even_to_a_task_that_names_no_file() {
    let world = World::new();
    world.commit("echo old > core.txt");
    world.settings("attempts = 1\nproject.core = 'core.txt'");
    let script = "echo a > a.txt; echo new > core.txt; echo '# x' >> dualloop.toml";
    world.plan([open("a").does([script]), open("all").files(["**"]).does([script])]);
    world.run("").exits(1);
    for id in ["a", "all"] {
        assert_mentions(world.packet(id).reason(), &["put back", "core.txt", "dualloop.toml"]);
    }
}

#[test]
fn a_claim_waits_for_the_owner_that_is_under_way_and_a_clash_costs_no_attempt() {
    let world = World::new();
    world.settings("attempts = 1");
    let owner = packet("owner").files(["README"]).does(["await go; echo owner >> README"]);
    let resolves = "printf 'owner\\nguest\\n' > README";
    world.plan([owner, open("guest").does(["echo guest >> README; announce claimed", resolves])]);
    let run = world.start_run("");
    world.await_event("claimed");
    world.await_state("guest", State::Queued);
    assert_mentions(world.packet("guest").reason(), &["waits for `owner`"]);
    world.announce("go");
    run.wait().exits(0);
    assert_eq!(world.merged(), ["owner", "guest"]);
    assert_eq!(world.read("README"), "owner\nguest\n");
}

#[test]
fn a_planners_packet_gets_free_files_for_the_asking_and_core_files_only_from_the_user() {
    let world = World::new();
    world.settings("project.core = 'core.txt'");
    let asking = |id: &str, file: &str| {
        let asks = format!(
            r#"report '{{"status": "blocked", "question": "May I?", "files": ["{file}"]}}'"#
        );
        packet(id).with("open", "on-request").does([&asks, &format!("echo more >> {file}")])
    };
    world.plan([asking("a", "README"), asking("b", "core.txt")]);
    world.run("").exits(3);
    assert_eq!(world.merged(), ["a"]);
    assert_eq!(world.packet("b").state, State::AwaitingInput);
}

#[test]
fn changelog_entries_are_added_side_by_side_and_each_can_be_taken_out_alone() {
    let world = World::new();
    world.commit("printf '# Log\\n\\n## 1.0\\n' > CHANGELOG.md");
    world.plan(["a", "b", "c"].map(|id| {
        let entry = format!("sed -i '2a ## Next\\n\\n- {id}\\n' CHANGELOG.md");
        let script = format!("announce {id}; await a; await b; await c; {entry}");
        packet(id).files(["CHANGELOG.md"]).does([&script])
    }));
    world.run("--no-merge").exits(0);
    world.dualloop("drop b").exits(0);
    world.dualloop("merge").exits(0);
    let first = world.merged().remove(0);
    world.dualloop(&format!("undo {first}")).exits(0);
    let left = if first == "a" { "c" } else { "a" };
    assert_eq!(world.read("CHANGELOG.md"), format!("# Log\n\n## Next\n\n- {left}\n\n## 1.0\n"));
}
