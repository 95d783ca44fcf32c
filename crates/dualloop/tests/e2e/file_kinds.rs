//! Every kind of file and of change, and git's conversions of them.

use crate::harness::{World, packet};

fn world_where_a_worker(before: &str, does: &str, check: &str) -> World {
    let world = World::new();
    world.commit(before);
    world.plan([packet("a").files(["**"]).check(check).does([does])]);
    world
}

/// Lands one packet. The check must pass in the slot, in the clean checkout, and then in the
/// user's.
#[track_caller]
fn lands(before: &str, does: &str, check: &str) -> World {
    let world = world_where_a_worker(before, does, check);
    world.run("").exits(0);
    assert_eq!(world.packet("a").findings, []);
    assert_eq!(world.sh(&format!("{check}\ngit status --porcelain")), "");
    world
}

#[test]
fn odd_names_land() {
    let each = |command| {
        format!(
            r#"for name in "$(printf 'a\nb')" "$(printf '\377')" -rf '*' '[x]' ':!y' ' '; do {command} || exit; done"#
        )
    };
    lands(
        &each(r#"echo old > "./$name""#),
        &each(r#"echo new > "./$name"; touch "./$name+""#),
        &each(r#"grep -q new "./$name" && test -e "./$name+""#),
    );
}

#[test]
fn files_folders_and_links_may_become_one_another() {
    lands(
        "for n in 1 2 3; do touch f$n; mkdir d$n; touch d$n/x; ln -s d3 l$n; done",
        "rm -r f1 f2 f3 d1 d2 l1 l2; mkdir f1 l1; touch f1/x l1/x d1 l2; ln -s d3 f2; ln -s d3 d2
         git init -q f3; touch f3/x; chmod +x README; head -c 9000000 /dev/zero > huge",
        "test -f f1/x -a -f f3/x -a -L f2 -a -f d1 -a -L d2 -a ! -L l1 -a -f l2 -a -x README -a -s huge",
    );
}

#[test]
fn a_script_lands_executable_though_the_users_git_ignores_modes() {
    let world = lands(
        "git config core.fileMode false; touch old",
        "touch new; chmod +x new old",
        "./new && ./old",
    );
    assert_eq!(world.sh("git ls-tree HEAD new old | grep -c ^100755"), "2");
}

#[test]
fn line_endings_and_encodings_are_converted_as_the_user_set() {
    let world = lands(
        "git config core.autocrlf true; git config core.safecrlf false
         echo 'wide working-tree-encoding=UTF-16LE eol=lf' > .gitattributes",
        r"printf 'a\r\n' > dos; printf 'w\0\n\0' > wide",
        "test -s dos -a -s wide",
    );
    assert_eq!(world.sh("git show HEAD:dos HEAD:wide"), "a\nw");
}

#[test]
fn a_required_filter_that_fails_lands_nothing_and_loses_nothing() {
    let world = world_where_a_worker(
        "git config filter.secret.required true; git config filter.secret.smudge 'tr A-Z a-z'
         git config filter.secret.clean false; echo 'key filter=secret' > .gitattributes",
        "echo plain > key",
        "grep plain key",
    );
    world.run("").exits(1).says(&["key", "secret"]);

    world.sh("git config filter.secret.clean 'tr a-z A-Z'");
    world.dualloop("resume").exits(0);
    assert_eq!(world.sh("git show HEAD:key; cat key"), "PLAIN\nplain");
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn lfs_files_are_read_changed_and_added() {
    let world = World::new();
    if !world.link_program("git-lfs") {
        return;
    }
    world.commit("git lfs install --skip-repo; git lfs track '*.bin'; echo old > old.bin; echo kept > kept.bin");
    let script = r#"touch kept.bin; test -z "$(git status --porcelain)"; cp old.bin new.bin; echo more >> old.bin"#;
    world.plan([packet("a").files(["*.bin"]).check("grep old new.bin").does([script])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").findings, []);
    assert_eq!(
        world.sh("git lfs fsck >&2; git status --porcelain; cat new.bin old.bin"),
        "old\nold\nmore"
    );
    assert_eq!(world.sh("git show HEAD:new.bin HEAD:old.bin | grep -c ^oid"), "2");

    world.sh("rm ../bin/git-lfs");
    world.plan([packet("b")]);
    world.run("").exits(2).says(&["git lfs install"]);
}
