//! Repository layouts and formats: worktrees, shallow and sparse clones, and the like.

use crate::harness::{World, packet};

/// Asserts that a packet lands in the checkout that `prepare` has changed into.
#[track_caller]
fn lands_after(prepare: &str) -> World {
    let world = World::new();
    world.commit("mkdir in out; echo in > in/f; echo out > out/f");
    world.plan([packet("a")
        .files(["a.txt", "out/f"])
        .check("git status --porcelain && git log -1")
        .does(["cat in/f > a.txt; echo more >> out/f"])]);
    let shown = world.sh(&format!(
        r#"plan=$PWD/../plan.toml; origin=file://$PWD
        git config uploadpack.allowFilter true
        {{ {prepare}; }} >&2
        before=$(git rev-parse HEAD)
        dualloop run "$plan" >&2
        test "$(git rev-parse HEAD^)" = "$before"
        git status --porcelain; git show HEAD:a.txt HEAD:out/f"#
    ));
    assert_eq!(shown, "in\nout\nmore", "{prepare}");
    assert_eq!(world.dispatches("a").len(), 1);
    world
}

#[test]
fn any_branch_will_do_or_none() {
    for name in ["dualloop", "dualloop/x", "größe/日本=1"] {
        lands_after(&format!("git tag {name} HEAD^; git switch -qc {name}"));
    }
    lands_after("git switch -q --detach");
}

#[test]
fn the_git_directory_may_be_elsewhere() {
    lands_after("git clone --bare . ../bare; git -C ../bare worktree add ../tree main; cd ../tree");
    lands_after("git init --separate-git-dir ../elsewhere");
    lands_after(
        "git init ../outer; cd ../outer
         git -c protocol.file.allow=always submodule add $origin inner; cd inner",
    );
}

#[test]
fn other_hashes_and_ref_stores_work() {
    // An older git lacks reftable, and then this is one more plain repository.
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        lands_after(&format!(
            "rm -rf .git; git init {format} || git init; git add -A; git commit -m New"
        ));
    }
}

#[test]
fn shallow_and_partial_clones_work() {
    for how in ["--depth=1", "--filter=blob:none --sparse", "--filter=tree:0 --sparse"] {
        lands_after(&format!("git clone {how} $origin ../clone; cd ../clone"));
    }
}

#[test]
fn a_packet_may_lie_outside_a_sparse_checkout_which_stays_sparse() {
    for how in ["--cone", "--cone --sparse-index"] {
        let world = lands_after(&format!("git sparse-checkout set {how} in"));
        assert!(!world.path("out").exists());
    }
}

#[test]
fn settings_for_merge_and_status_change_nothing() {
    lands_after(
        "git config branch.main.mergeOptions '--squash -s ours'; git config pull.twohead ours
         git config merge.ff false; git config merge.verifySignatures true
         git config merge.autoStash true; git config status.showStash true
         git config grep.patternType fixed; git config color.ui always",
    );
}

#[test]
fn the_state_folder_may_lie_inside_the_checkout() {
    lands_after("export XDG_STATE_HOME=$PWD/state");
}

#[test]
fn no_other_hook_runs() {
    for folder in [".git/hooks", "../hooks"] {
        let world = lands_after(&format!(
            r#"mkdir -p {folder}; git config core.hooksPath "$PWD/{folder}"
            for hook in prepare-commit-msg post-commit post-merge post-checkout \
                    reference-transaction pre-auto-gc; do
                printf '#!/bin/sh\ntouch "$HOME/ran"\n' > {folder}/$hook; chmod +x {folder}/$hook
            done"#
        ));
        assert!(!world.path("../home/ran").exists());
    }
}

#[test]
fn two_worktrees_run_side_by_side() {
    let world = World::new();
    world.plan([packet("b").does(["announce b; await a; touch b.txt"])]);
    world.sh("mv ../plan.toml ../other.toml; git worktree add -q ../side");
    world.plan([packet("a").does(["announce a; await b; touch a.txt"])]);
    let other = world.spawn("cd ../side; dualloop run ../other.toml");
    world.run("").exits(0);
    other.wait().exits(0);

    assert_eq!(world.sh("ls *.txt; cd ../side; ls *.txt"), "a.txt\nb.txt");
}

#[test]
fn what_cannot_work_is_refused_before_a_worker_is_paid() {
    for (prepare, cause) in [
        ("git switch -q --orphan new", "no commit yet"),
        ("echo '*.bin filter=lfs' > d/.gitattributes; git add d; git commit -qm LFS", "git-lfs"),
        (
            "git config uploadpack.allowFilter true
             git clone -q --sparse --filter=blob:none file://$PWD ../clone; cd ../clone
             git remote set-url origin file://$PWD/gone",
            "partial clone",
        ),
    ] {
        let world = World::new();
        world.commit("mkdir d; echo far > d/f");
        world.plan([packet("a")]);
        world
            .spawn(&format!("{prepare}; dualloop run ../plan.toml"))
            .wait()
            .exits(2)
            .says(&[cause]);
        assert!(world.dispatches("a").is_empty());
    }
}
