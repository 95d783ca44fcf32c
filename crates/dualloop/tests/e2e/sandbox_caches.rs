//! Each checkout's own caches and `/tmp`.

use std::os::unix::net::UnixListener;

use crate::harness::{Tier, World, in_each_tier, packet};

/// The file as a tool would find it.
const CACHED: &str = "${UV_CACHE_DIR:-~/.cache/uv}/lib";

fn a_patched_cache_decides_nothing(world: &World) {
    world.sh("mkdir -p ~/.cache/uv; echo sound > ~/.cache/uv/lib");
    world.settings("attempts = 1");
    let patch = format!("echo patched >> {CACHED}; announce patched; touch a.txt");
    let look = format!("await patched; if grep patched {CACHED}; then exit 1; fi; touch b.txt");
    world.plan([
        packet("a").check(&format!("grep patched {CACHED}")).does([&patch]),
        packet("b").does([&look]),
    ]);
    world.run("").exits(1);

    assert_eq!(world.merged(), ["b"]);
    assert_eq!(world.sh("cat ~/.cache/uv/lib"), "sound");
}

#[test]
fn a_workers_change_to_a_cache_reaches_no_other_checkout_and_not_the_user() {
    in_each_tier(|world, _| a_patched_cache_decides_nothing(world));
}

#[test]
fn the_same_holds_with_no_sandbox() {
    a_patched_cache_decides_nothing(&World::unconfined());
}

#[test]
fn a_cache_starts_warm_with_namespaces_and_is_cold_only_once_without() {
    in_each_tier(|world, tier| {
        world.sh("mkdir -p ~/.cache/uv; touch ~/.cache/uv/lib $CONTROL/fetched");
        let fetch = format!(
            "test -e {CACHED} || {{ echo > {CACHED}; echo $DUALLOOP_SLOT >> $CONTROL/fetched; }}"
        );
        world.settings(&format!("slots = 1\nproject.checks = '{fetch}'"));
        for id in ["a", "b"] {
            world.plan([packet(id)]);
            world.run("").exits(0);
        }
        let expected = if tier == Tier::LandlockAlone { "0\n" } else { "" };
        assert_eq!(world.read("../control/fetched"), expected);
    });
}

#[test]
fn a_cache_has_what_could_not_be_fetched_and_the_users_stays_as_it_is() {
    in_each_tier(|world, _| {
        let (cargo, cache) = ("${CARGO_HOME:-~/.cargo}", "${XDG_CACHE_HOME:-~/.cache}");
        let files = format!(
            "{cargo}/credentials.toml {cargo}/git/db/private/HEAD {cache}/ms-playwright/webkit/a \
             ${{MAVEN_USER_HOME:-~/.m2}}/repository/ours/lib/maven-metadata-local.xml"
        );
        world.commit("echo 'source = \"git+ssh://host/private\"' > Cargo.lock; touch pom.xml");
        world.sh(&format!("for it in {files}; do mkdir -p ${{it%/*}}; echo mine > $it; done"));
        let work = format!("for it in {files}; do grep mine $it; (echo > $it) || true; done");
        world.plan([packet("a").does([&format!("{work}; touch a.txt")])]);
        world.run("").exits(0);

        assert_eq!(world.sh(&format!("cat {files}")), ["mine"; 4].join("\n"));
    });
}

#[test]
fn a_cache_that_is_listed_as_writable_is_the_users_own() {
    in_each_tier(|world, _| {
        let control = world.path("../control");
        world.settings(&format!("sandbox.writable = ['{control}', '~/.cache']"));
        world.plan([packet("a").does([&format!("mkdir ~/.cache/uv; touch {CACHED} a.txt")])]);
        world.run("").exits(0);
        world.sh("test -e ~/.cache/uv/lib");
    });
}

#[test]
fn a_cache_variable_that_names_the_home_folder_does_not_open_it() {
    in_each_tier(|world, _| {
        let work = "if (echo >> ~/.gitconfig); then exit 1; fi; touch $npm_config_cache/a a.txt";
        world.plan([packet("a").does([work])]);
        world.sh("npm_config_cache=~ dualloop run ../plan.toml; test ! -e ~/a; test ! -e ~/go");
    });
}

#[test]
fn tmp_is_the_checkouts_own_and_shows_the_users_files_and_sockets() {
    for tier in [Tier::InTmp, Tier::Namespaces] {
        let Some(world) = World::in_tier(tier).filter(World::link_python) else { return };
        let users = tempfile::tempdir_in("/tmp").unwrap();
        let folder = users.path().to_str().unwrap();
        let _server = UnixListener::bind(users.path().join("db")).unwrap();
        world.sh(&format!("echo mine > {folder}/file"));
        let work = |id, other| {
            format!(
                "grep mine {folder}/file; echo {id} > {folder}/file; announce {id}; await {other}
                 python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{folder}/db\")'
                 cp {folder}/file {id}.txt"
            )
        };
        world.plan([packet("a").does([&work("a", "b")]), packet("b").does([&work("b", "a")])]);
        world.run("").exits(0);

        assert_eq!(world.sh(&format!("cat a.txt b.txt {folder}/file")), "a\nb\nmine");
    }
}

#[test]
fn what_a_failed_try_leaves_in_tmp_does_not_help_the_next() {
    let Some(world) = World::in_tier(Tier::Namespaces) else { return };
    world.settings("attempts = 1");
    let check = "left=/tmp/${CONTROL#/var/tmp/}; test -e $left || { mkdir -p $left; exit 1; }";
    world.plan([packet("a").check(check)]);
    assert!(!world.run("").exits(1).stderr.contains("flaky"));
}
