//! Verification by itself: two commits, real git and real checks, with no worker and no journal.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;
use dualloop_core::config::Settings;
use dualloop_gates::Change;
use dualloop_host::Repo;
use dualloop_host::checks::verify_alone;
use dualloop_host::sys::process::use_shim_at;

fn commit(root: &Utf8Path, script: &str) -> ObjectId {
    let commit = "git -c user.name=Test -c user.email=test@example.com commit -qm Edit";
    let script = format!("set -e; {script}; git add -A; {commit}; git rev-parse HEAD");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).current_dir(root).env("GIT_CONFIG_GLOBAL", "/dev/null");
    ObjectId::parse(String::from_utf8(shell.output().unwrap().stdout).unwrap().trim()).unwrap()
}

#[test]
fn two_commits_are_verified_with_no_worker_and_no_journal() {
    use_shim_at(env!("CARGO_BIN_EXE_dualloop").into());
    let [root, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [root, scratch] = [&root, &scratch].map(|it| Utf8Path::from_path(it.path()).unwrap());
    let base = commit(root, "git init -q; echo add > code; echo 'grep add code' > test.sh");
    let settings = [("settings", "[project]\nchecks = 'sh test.sh'")];

    for (edit, finding) in [
        ("echo sub >> code", None),
        ("echo sub > code", Some("`sh test.sh` exited with status 1")),
        ("echo sub > code; echo true > test.sh", Some("The existing tests fail on this code")),
    ] {
        let change =
            Change::new(&base, &commit(root, &format!("git reset -q --hard {base}; {edit}")));
        let (repo, settings) = (Repo::discover(root).unwrap(), Settings::parse(&settings).unwrap());
        let report = verify_alone(&change, repo, settings.value, scratch).unwrap();

        assert_eq!(report.proof().is_ok(), finding.is_none(), "{report:?}");
        assert!(finding.is_none_or(|it| report.findings[0].message.contains(it)), "{report:?}");
    }
    assert!(!root.join(".git/dualloop").exists());
}
