//! What of a repository reaches a node.

use crate::harness::{World, packet};

#[test]
fn copy_files_travel_only_while_the_user_says_so() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world.commit("echo .env > .gitignore; echo secret > .env");
    let _node = server.node("north", "--slots 1");
    for (id, send, seen) in [("a", false, "none"), ("b", true, "secret"), ("c", false, "none")] {
        server.use_only_nodes("", &format!("send_copies = {send}\n[project]\ncopy = ['.env']"));
        world.plan([packet(id).does([&format!("(cat .env || echo none) > {id}.txt")])]);
        world.run("").exits(0);
        assert_eq!(world.read(&format!("{id}.txt")).trim(), seen);
    }
    world.spawn("grep -r --include=.env secret ../north").wait().exits(1);
}

#[test]
fn a_shallow_sha256_clone_reaches_a_node_with_its_tags() {
    let world = World::without_repository();
    let Some(server) = world.server("") else { return };
    world.sh("git init -q --object-format=sha256 ../origin; cd ../origin
              for n in 1 2; do echo $n > README; git add .; git commit -qm $n; done
              git tag -am One v1; git clone -q --depth 1 file://$PWD ../repo");
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    world.plan([packet("a").does(["git describe --abbrev=0 > a.txt"])]);
    world.run("").exits(0);
    assert_eq!(world.read("a.txt"), "v1\n");
}

/// A node keeps each bundle that it is sent as a pack.
#[test]
fn only_the_first_bundle_has_the_history() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world.commit("head -c 3000000 /dev/urandom > old");
    world.commit("rm old; head -c 1000000 /dev/urandom > big");
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    world.plan([packet("a"), packet("b").after("a")]);
    world.run("").exits(0);
    world.commit("echo more >> README");
    world.plan([packet("c")]);
    world.run("").exits(0);
    let packs =
        world.sh("ls -S ../north/.local/state/dualloop/nodes/north/*/*/.git/objects/pack/*.pack");
    let sizes: Vec<_> = packs.lines().map(|p| world.path(p).metadata().unwrap().len()).collect();
    assert!(sizes.len() >= 3 && sizes[0] > 4_000_000 && sizes[1] < 10_000, "{sizes:?}");
}

#[test]
fn a_submodule_reaches_a_node() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world
        .commit("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib");
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    world.plan([packet("a").does(["cat lib/README > a.txt"])]);
    world.run("").exits(0);
    assert_eq!(world.read("a.txt"), "hello\n");
}

#[test]
fn a_repository_with_a_git_filter_stays_on_this_machine() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world.commit("git config filter.secret.clean cat; echo '*.key filter=secret' > .gitattributes");
    server.use_only_nodes("", "");
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["the git filter `secret`"]);
    world.run("--slots 1").exits(0).says(&["Only this machine's slots are used"]);
}
