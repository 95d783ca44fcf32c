//! The ladder of agents, and the cost of each.

use crate::harness::{World, assert_mentions, packet};

const LADDER: &str = "agent = ['scripted:small', 'scripted:big']\n";

fn models(world: &World, id: &str) -> Vec<String> {
    world.dispatches(id).into_iter().map(|dispatch| dispatch.model).collect()
}

#[test]
fn the_same_failing_diff_twice_climbs_at_once_and_the_next_agent_hears_what_was_tried() {
    let world = World::new();
    world.settings(&format!("{LADDER}attempts = 4"));
    let script = r#"echo $DUALLOOP_MODEL > a.txt; report '{"summary": "I wrote my name", "lessons": "Size counts"}'"#;
    world.plan([packet("a").check("grep big a.txt").does([script])]);
    world.run("").exits(0);

    assert_eq!(models(&world, "a"), ["small", "small", "big"]);
    assert_mentions(
        &world.dispatches("a")[2].packet,
        &["take over", "I wrote my name", "Size counts"],
    );
}

#[test]
fn the_last_agent_on_the_ladder_keeps_all_its_attempts() {
    let world = World::new();
    world.settings(LADDER);
    world.plan([packet("a").check("false").does(["echo same > a.txt"])]);
    world.run("").exits(1);

    assert_eq!(models(&world, "a"), ["small", "small", "big", "big", "big"]);
}

#[test]
fn the_summary_has_each_models_first_tries_and_cost_and_an_unknown_cost_is_not_zero() {
    let world = World::new();
    world.settings(&format!("{LADDER}attempts = 1\nbudget = 50"));
    let priced = |id| format!(r#"echo no > {id}.txt; report '{{"cost_usd": 0.25}}'"#);
    let hard = packet("hard").check("grep yes hard.txt");
    world.plan([
        packet("easy").does([&priced("easy")]),
        hard.does([&priced("hard"), "echo yes > hard.txt"]),
    ]);
    world.run("").exits(0).says(&["at least $0.50", "`scripted:big` is unknown"]);

    let table = "| scripted:big | 1 | 1 of 1 (100%) | unknown | unknown |\n\
                 | scripted:small | 1 | 1 of 2 (50%) | $0.50 | $0.50 |";
    assert_mentions(&world.sh("cat .dualloop/handoffs/*/summary.md"), &[table]);
}

#[test]
fn cheapest_is_looked_up_in_the_catalogue() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("--agent scripted:cheapest").exits(2).says(&["none is the cheapest"]);

    world.settings(
        "[models.scripted]\nbig = { input = 5, output = 9 }\nsmall = { input = 1, output = 2 }",
    );
    world.run("--agent scripted:cheapest").exits(0).says(&["scripted:small"]);
    assert_eq!(models(&world, "a"), ["small"]);
}

#[test]
fn limits_can_be_settings_and_flags_rank_above_them() {
    let world = World::new();
    world.settings("budget = 0\nmax_time = '1s'");
    world.plan([packet("a").does(["await more-time; touch a.txt"])]);
    world.run("").exits(1).says(&["budget"]);
    assert!(world.dispatches("a").is_empty());
    world.dualloop("resume --budget 1").exits(1).says(&["max_time"]);

    world.announce("more-time");
    world.dualloop("resume --max-time 1h").exits(0);
}

#[test]
fn an_agent_named_on_resume_has_attempts_of_its_own() {
    let world = World::new();
    world.settings(&format!("{LADDER}attempts = 1"));
    let script = r#"echo $DUALLOOP_MODEL > a.txt; report '{"cost_usd": 1}'"#;
    world.plan([packet("a").check("grep third a.txt").does([script])]);
    world.run("--budget 1").exits(1);
    world.dualloop("resume --budget 9 --agent scripted:third").exits(0);

    let summary = world.sh("cat .dualloop/handoffs/*/summary.md");
    assert_mentions(&summary, &["1 attempt by scripted:small, 1 attempt by scripted:third"]);
}

#[test]
fn slots_do_not_multiply_a_small_budget() {
    let world = World::new();
    let dear = |id| packet(id).does([&format!(r#"touch {id}.txt; report '{{"cost_usd": 1}}'"#)]);
    world.plan(["a", "b", "c", "d", "e", "f"].map(dear));
    world.run("--slots 6 --budget 0.5").exits(1);
    assert_eq!(world.status().cost_usd, Some(1.0));

    world.dualloop("resume --budget 2.5").exits(1);
    assert_eq!((world.status().cost_usd, world.merged().len()), (Some(3.0), 3));
}
