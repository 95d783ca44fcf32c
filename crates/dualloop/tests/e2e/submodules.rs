//! Workers can read submodules, and nothing written in one is silently lost.

use crate::harness::{World, assert_mentions, packet};

/// `lib` has a file and a submodule of its own, `deep`.
fn with_submodules() -> World {
    let world = World::new();
    world.commit(
        "git config --global protocol.file.allow always
         for name in deep lib; do
             git init -q ../$name; echo $name > ../$name/f
             [ $name = deep ] || git -C ../lib submodule -q add ../deep
             git -C ../$name add -A; git -C ../$name commit -qm Start
         done
         git submodule -q add ../lib; git submodule -q update --init --recursive",
    );
    world
}

#[test]
fn a_slot_has_the_recorded_commits_whatever_the_user_has_edited() {
    let world = with_submodules();
    world.sh("echo mine > lib/f");
    world.plan([packet("a").does(["cat lib/f lib/deep/f > a.txt; touch lib/litter"])]);
    world.run("").exits(0);

    assert_eq!(world.sh("cat a.txt lib/f"), "lib\ndeep\nmine");
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn what_is_written_inside_one_is_named_and_put_back() {
    for (prepare, file) in
        [(":", "lib/deep/f"), (":", "lib/new"), ("git submodule -q deinit -f lib", "lib/new")]
    {
        let world = with_submodules();
        world.sh(prepare);
        let scripts =
            [&*format!("touch a.txt; echo edit > {file}"), &format!("! grep -s edit {file}")];
        world.plan([packet("a").files(["a.txt", file]).does(scripts)]);
        world.run("").exits(0);

        assert_mentions(&world.dispatches("a")[1].packet, &["submodule", file]);
        assert_eq!(world.dispatches("a").len(), 2);
    }
}

#[test]
fn a_missing_commit_is_named_before_a_worker_is_paid() {
    let world = with_submodules();
    world.sh("git update-index --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm Bump");
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["git submodule update"]);

    assert!(world.dispatches("a").is_empty());
}
