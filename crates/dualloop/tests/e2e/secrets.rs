//! Secrets reach no commit, and nothing that dualloop writes or prints.

use crate::harness::Gate::Secrets;
use crate::harness::Severity::Critical;
use crate::harness::{World, assert_mentions, packet};

const VALUE: &str = "fake-0123456789abcdef";

fn with_a_secret() -> World {
    let world = World::new();
    world.commit("echo .env > .gitignore; echo TEST_TOKEN=only-for-the-tests > README");
    world.write(
        ".env",
        format!("API_KEY={VALUE}\nTEST_TOKEN=only-for-the-tests\nHOST=a-long-name.example\n"),
    );
    world.settings("attempts = 2\n[project]\ncopy = '.env'\n[[rules]]\nname = 'no'\ntext = 'No.'\nforbid = 'fake-'");
    world
}

#[track_caller]
fn assert_nowhere(world: &World) {
    world.sh(&format!(
        "! git log -p main | grep {VALUE} && ! grep -r {VALUE} .dualloop .git/dualloop ../output"
    ));
}

#[test]
fn a_copied_secret_goes_back_to_the_worker_and_is_never_shown() {
    let world = with_a_secret();
    let check = "cat a.txt; ! grep -q API_KEY a.txt";
    world.plan([packet("a").check(check).does(["cp .env a.txt", "grep -v API_KEY .env > a.txt"])]);
    world.run("").exits(0);

    assert!(world.packet("a").verdicts().contains(&(Secrets, Critical)));
    let correction = &world.dispatches("a")[1].packet;
    assert_mentions(
        correction,
        &["`a.txt` holds the value of `API_KEY` from `.env`", "API_KEY=[secret]"],
    );
    assert!(!correction.contains(VALUE));
    assert_nowhere(&world);
}

#[test]
fn a_secret_does_not_leave_by_a_name_a_link_or_a_message() {
    let world = with_a_secret();
    let says = r#"echo "{\"status\": \"done\", \"subject\": \"Use $API_KEY\", \"summary\": \"$API_KEY\"}" > $DUALLOOP_RESULT"#;
    world.plan([
        packet("name").files(["name"]).does([". ./.env; mkdir -p name; touch name/$API_KEY"]),
        packet("link").does([". ./.env; ln -sf $API_KEY link.txt"]),
        packet("message").does([&format!(". ./.env; echo a > message.txt; {says}")]),
    ]);
    world.run("").exits(1);

    assert_eq!(world.merged(), ["message"]);
    assert_eq!(world.sh("git log -1 --format=%s"), "Use [secret]");
    assert_nowhere(&world);
}

#[test]
fn a_variable_and_a_private_key_need_the_allowance() {
    let world = World::new();
    world.settings("attempts = 1\nsandbox.env = ['SHOP_TOKEN']");
    let key = "printf -- '-----BEGIN PRIVATE %s-----\\nFakeFakeFakeFakeFakeFake\\n' KEY > key.txt";
    let packets =
        [packet("variable").does(["echo $SHOP_TOKEN > variable.txt"]), packet("key").does([key])];
    let run = || world.spawn(&format!("SHOP_TOKEN={VALUE} dualloop run ../plan.toml")).wait();
    world.plan(packets.clone());
    run().exits(1);
    for id in ["variable", "key"] {
        assert_eq!(world.packet(id).verdicts(), [(Secrets, Critical)], "{id}");
    }

    world.plan(packets.map(|packet| packet.with("allow", "secrets")));
    run().exits(0);
}

#[test]
fn source_code_that_copy_names_is_read_for_secrets() {
    let world = World::new();
    world.settings("attempts = 1\n[project]\ncopy = 'mine.py'");
    world.write("mine.py", "API_TOKEN = 'fake-0123456789abcdef'\n");
    world.plan([packet("a").does(["cp mine.py a.txt"])]);
    world.run("").exits(1).says(&["API_TOKEN"]);
}
