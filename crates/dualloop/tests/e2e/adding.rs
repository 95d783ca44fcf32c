//! Work reaches a run at any time: from `add`, from `delegate`, and from its plan's file.

use crate::harness::{State, World, assert_mentions, eventually, held, packet};

fn await_merged(world: &World, count: usize) -> Vec<String> {
    eventually("the merges", || Some(world.merged()).filter(|merged| merged.len() == count))
}

fn await_end(world: &World) {
    let is_running = || world.sh("dualloop status --json").contains(r#""state": "running""#);
    eventually("the run's end", || (!is_running()).then_some(()));
    world.dualloop("stop").exits(0);
}

#[test]
fn a_fed_run_merges_while_others_work_and_a_merged_packets_checks_retire() {
    let world = World::new();
    world.script("slow", &["await go; rm quick.txt; echo s > slow.txt"]);
    world.dualloop("add 'Tidy up' --id slow").exits(0);
    world.dualloop("add 'Write it' --id quick --check 'test -s quick.txt'").exits(0);
    assert_eq!(await_merged(&world, 1), ["quick"]);
    world.script("last", &["rm quick.txt"]);
    world.dualloop("add 'Take it away' --id last --after quick").exits(0);
    assert_eq!(await_merged(&world, 2), ["quick", "last"]);
    assert_eq!(world.packet("slow").state, State::Implementing);
    world.dualloop("add Again --id slow").exits(2).says(&["has a packet `slow`"]);
    world.dualloop("add More --after nothing").exits(2).says(&["no packet `nothing`"]);
    world.dualloop("add More --agent nobody").exits(2).says(&["nobody"]);
    world.dualloop("stop").exits(0);
}

#[test]
fn tasks_that_are_added_at_the_same_moment_are_each_done_once() {
    let world = World::new();
    world.sh("for n in 1 2 3 4 5 6; do dualloop add \"Write $n\" --id t$n & done; wait");
    await_merged(&world, 6);
    await_end(&world);
    assert!((1..=6).all(|n| world.dispatches(&format!("t{n}")).len() == 1));
}

#[test]
fn a_task_that_cannot_start_is_refused_and_is_not_done_later() {
    let world = World::new();
    world.dualloop("add Anything --id lost --agent nobody").exits(2).says(&["nobody"]);
    world.plan([packet("a")]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_task_cannot_come_after_a_sweep_that_would_wait_for_it() {
    let world = World::new();
    world.plan([held("a"), packet("tidy").with("sweep", true)]);
    let run = world.start_run("");
    world.await_event("working");
    world.dualloop("add More --after tidy").exits(2).says(&["a sweep, and so runs last"]);
    world.announce("go");
    run.wait().exits(0);
}

#[test]
fn with_review_as_the_default_additions_gather_in_one_run() {
    let world = World::new();
    world.settings("merge = false");
    for id in ["a", "b"] {
        world.dualloop(&format!("add 'Write it' --id {id}")).exits(0);
        await_end(&world);
    }
    assert!(world.merged().is_empty());
    world.dualloop("status").exits(0).says(&["2 of 2", "dualloop merge"]);
    world.dualloop("merge").exits(0);
    assert_eq!(world.merged(), ["a", "b"]);
}

#[test]
fn delegate_joins_a_run_and_waits_only_for_its_own_task() {
    let world = World::new();
    world.plan([held("a")]);
    world.write("../more.toml", "[[packet]]\nid = 'b'\ntask = 'Write b'\nfiles = 'b.txt'\n");
    let script = "! dualloop delegate Other --no-merge; dualloop delegate 'Write it'
        test $(git rev-list --count HEAD) = 2; dualloop add --from ../more.toml";
    world.run_while(script).exits(0);
    assert_eq!(world.merged().len(), 3);
}

#[test]
fn an_addition_outlives_a_kill_and_is_not_taken_twice() {
    let world = World::new();
    world.plan([held("a")]);
    let run =
        world.spawn("DUALLOOP_FAILPOINT=addition-journalled:1 exec dualloop run ../plan.toml");
    world.await_event("working");
    world.dualloop("add 'Write it' --id late").exits(0);
    assert_eq!(run.wait().code(), None);
    world.announce("go");
    await_merged(&world, 2);
    await_end(&world);
    assert_eq!([world.dispatches("a").len(), world.dispatches("late").len()], [1, 1]);
}

#[test]
fn an_addition_that_a_crash_left_in_the_inbox_does_not_join_a_second_run() {
    let world = World::new();
    let addition = r#"{"target": {"branch": "main"},
        "packets": [{"id": "late", "task": "Write it", "files": ["late.txt"]}]}"#;
    for id in ["a", "b"] {
        world.write(".git/dualloop/inbox/1-1.add", addition);
        world.plan([packet(id)]);
        world.run("--no-merge").exits(0);
    }
    assert_eq!(world.dispatches("late").len(), 1);
    assert!(!world.path(".git/dualloop/inbox/1-1.add").exists());
}

#[test]
fn a_running_run_takes_up_new_and_reworded_tasks_and_still_merges_once() {
    let world = World::new();
    let shout = packet("b").does(["echo b > b.txt", "echo B > b.txt"]);
    world.plan([held("a"), shout.clone()]);
    let run = world.start_run("");
    world.await_state("b", State::Done);
    world.plan([held("a"), shout.with("task", "Write B"), packet("c")]);
    eventually("the revision", || (world.dispatches("b").len() == 2).then_some(()));
    world.await_state("c", State::Done);
    assert!(world.merged().is_empty());
    world.plan([held("a"), packet("c")]);
    run.await_stderr("no longer has `b`");
    world.announce("go");
    run.wait().exits(0);
    assert_eq!((world.merged().len(), world.read("b.txt").trim()), (3, "B"));
    assert_mentions(&world.dispatches("b")[1].packet, &["used to say", "Write b"]);
}

#[test]
fn a_reworded_item_of_a_list_is_revised_and_stays_one_commit() {
    let world = World::new();
    world.write("../TODO.md", "- [ ] Write a short greeting for all readers\n");
    world.dualloop("run ../TODO.md --no-merge").exits(0);
    world.write("../TODO.md", "- [ ] Write a long greeting for all readers\n");
    world.dualloop("run ../TODO.md").exits(0).says(&["reworded"]);
    let [id] = &world.merged()[..] else { panic!("not one commit") };
    assert_mentions(&world.dispatches(id).pop().unwrap().packet, &["used to say", "short"]);
    assert_eq!(world.sh("git log -1 --format=%s"), "Write a long greeting for all readers");
    assert!(!world.sh("git log --format=%B").contains("From the list"));
}

#[test]
fn a_new_run_says_how_to_reach_the_unfinished_one_before_it() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("--no-merge").exits(0);
    let earlier = format!("--run {}", world.status().run.unwrap());
    world.dualloop("add 'Write it' --id b").exits(0).says(&[&earlier]);
    await_merged(&world, 1);
    await_end(&world);
    world.dualloop(&format!("merge {earlier}")).exits(0);
    assert_eq!(world.merged(), ["b", "a"]);
}
