//! What real builds need of a slot: neighbours, daemons of their own, the user's trust, and an
//! environment that changes no result.

use std::collections::BTreeSet;

use crate::harness::{Tier, World, in_each_tier, packet};
use crate::sandbox::cannot_write;

#[test]
fn neighbours_are_there_to_read_but_not_the_users_checkout_or_loose_settings() {
    in_each_tier(|world, _| {
        world.sh(
            "cd ..; mkdir toolkit node_modules .config; echo 8 > toolkit/a; touch package.json",
        );
        let script = format!(
            "for it in repo node_modules .config package.json; do test ! -e ../$it || exit 1; done
             grep 8 ../toolkit/a || exit 1; {}",
            cannot_write("../toolkit/a")
        );
        world.plan([packet("a").check(&script).does([&format!("{script}; touch a.txt")])]);
        world.run("").exits(0);

        world.dualloop("clean").exits(0);
        assert_eq!(world.read("../toolkit/a"), "8\n");
    });
}

#[test]
fn slot_folder_moves_the_slots_and_clean_finds_them() {
    in_each_tier(|world, _| {
        world.plan([packet("a")]);
        world.run("").exits(0);
        let check = "project.checks = 'pwd -P | grep -v /[.]'";
        world.commit(r#"echo '{"dependencies": {"express": "5"}}' > package.json"#);
        world.settings(check);
        world.plan([packet("b")]);
        world.run("").exits(2).says(&["set `slot_folder"]);
        world.settings(&format!("slot_folder = '~/slots'\n{check}"));
        world.run("").exits(0);
        assert!(world.dispatches("b")[0].folder.contains("/home/slots/"));

        world.dualloop("clean").exits(0);
        assert_eq!(world.sh("ls ~/slots"), "");
        world.settings("slot_folder = 'build/slots'");
        world.plan([packet("c")]);
        world.run("").exits(2).says(&["`slot_folder`", "within your checkout"]);
    });
}

#[test]
fn direnv_and_mise_trust_a_slot_only_if_they_trust_the_checkout() {
    for (tool, file, content, trust, check) in [
        ("direnv", ".envrc", "export FRUIT=quince", "direnv allow", "direnv exec . env"),
        ("mise", "mise.toml", "env.FRUIT = 'quince'", "mise trust", "mise env"),
    ] {
        in_each_tier(|world, _| {
            if !(world.link_program(tool) && world.link_program("bash")) {
                return;
            }
            world.write(file, content);
            world.commit("");
            world.settings(&format!("project.checks = '{check} | grep FRUIT=quince'"));
            world.plan([packet("a")]);
            world.run("").exits(2);
            world.sh(trust);
            world.run("").exits(0);
        });
    }
}

#[test]
fn java_has_a_temporary_folder_and_prints_nothing_of_ours() {
    const CLASS: &str = r#"class A {
        public static void main(String[] arguments) throws Exception {
            java.io.File.createTempFile("one", "");
            System.out.println("made");
        }
    }"#;
    for tier in [Tier::Namespaces, Tier::LandlockAlone] {
        let Some(world) = World::in_tier(tier).filter(|it| it.link_program("java")) else { return };
        world.write("A.java", CLASS);
        world.commit("");
        world.settings("project.checks = 'test \"$(java A.java 2>&1)\" = made'");
        world.dualloop("doctor --checks").exits(0);
    }
}

#[test]
fn pytest_may_run_with_no_terminal_and_keeps_its_bytecode() {
    let world = World::new();
    if !world.link_program("pytest") {
        return;
    }
    world.write("test_a.py", "import sys\ndef test_it(): assert not sys.dont_write_bytecode\n");
    world.commit("");
    world.settings("project.checks = 'pytest -p no:terminal'");
    world.plan([packet("a")]);
    world.run("").exits(0);
    assert_eq!(world.sh("git show --format= --name-only"), "a.txt");
}

#[test]
fn bytecode_of_a_workers_earlier_version_is_not_taken_for_its_last() {
    let world = World::new();
    if !world.link_python() {
        return;
    }
    let work = "mkdir new; echo 'N = 1' > new/a.py; python3 -c 'import new.a'
                cp -p new/a.py $TMPDIR; echo 'N = 2' > new/a.py; touch -r $TMPDIR/a.py new/a.py";
    world.commit("echo __pycache__ > .gitignore");
    let check = "python3 -c 'import new.a; print(new.a.N)' >> $CONTROL/seen";
    world.plan([packet("a").files(["new/**"]).check(check).does([work])]);
    world.run("").exits(0);
    assert!(world.read("../control/seen").lines().all(|seen| seen == "2"));
}

#[test]
fn each_checkout_has_its_own_compose_project_and_compile_server() {
    let world = World::new();
    let names = world.path("../control/names");
    let record =
        format!("echo $COMPOSE_PROJECT_NAME $SCCACHE_SERVER_UDS $SCCACHE_SERVER_PORT >> {names}");
    world.plan([packet("a").check(&record).does([&format!("{record}; echo a > a.txt")])]);
    world.sh("COMPOSE_PROJECT_NAME=mine SCCACHE_SERVER_PORT=4226 dualloop run ../plan.toml");

    let text = world.read("../control/names");
    let values = BTreeSet::from_iter(text.split_whitespace());
    assert_eq!(values.len(), 6, "three for the slot and three for the clean checkout: {text}");
    assert!(!values.contains("mine") && !values.contains("4226"), "{text}");
}

#[test]
fn git_in_a_slot_has_the_key_of_git_crypt() {
    let world = World::new();
    world.write(
        "../bin/rot13",
        r#"test -s "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m"#,
    );
    world.sh("chmod +x ../bin/rot13; mkdir -p .git/git-crypt/keys; echo key > .git/git-crypt/keys/default
              git config filter.git-crypt.clean rot13; git config filter.git-crypt.smudge rot13
              git config filter.git-crypt.required true; git config diff.git-crypt.textconv cat");
    world.commit("echo 'a.txt filter=git-crypt diff=git-crypt' > .gitattributes; echo one > a.txt");
    world.plan([packet("a").does(["echo two >> a.txt; git diff | grep -x +two"])]);
    world.run("").exits(0);
    assert_eq!(world.sh("git cat-file blob HEAD:a.txt").trim(), "bar\ngjb");
}
