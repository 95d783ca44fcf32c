//! The world's `PATH`: one folder, with a link for each program that it may run.

use std::env;
use std::io::{Write, stderr};
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};

use super::World;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/harness/bin");
const BASICS: &str =
    "basename cat chmod cp env git grep head ln ls mkdir mv rm sed sh sleep touch tr uname";

pub(super) fn link_basics(bin: &Utf8Path) {
    for name in BASICS.split(' ') {
        let program = find(name).unwrap_or_else(|| panic!("these tests need `{name}`"));
        symlink(program, bin.join(name)).unwrap();
    }
    for script in Utf8Path::new(SCRIPTS).read_dir_utf8().unwrap().map(Result::unwrap) {
        symlink(script.path(), bin.join(script.file_name())).unwrap();
    }
    symlink(env!("CARGO_BIN_EXE_dualloop"), bin.join("dualloop")).unwrap();
}

pub(super) fn find(name: &str) -> Option<Utf8PathBuf> {
    let path = env::var("PATH").unwrap();
    // Debian installs servers in /usr/sbin, which is only on root's `PATH`.
    let mut candidates =
        path.split(':').chain(["/usr/sbin"]).map(|folder| Utf8Path::new(folder).join(name));
    candidates.find(|program| program.is_absolute() && program.is_file())
}

/// Reports that the calling test is about to be skipped. Under CI it fails instead.
#[track_caller]
pub fn skip_test(need: &str) {
    assert!(env::var_os("CI").is_none(), "this test needs {need}, and CI must run it");
    let test = std::panic::Location::caller();
    // Unlike `eprintln!`, this is seen though the test passes.
    stderr().write_all(format!("left out: the test at {test} needs {need}\n").as_bytes()).unwrap();
}

impl World {
    /// Puts one of the machine's programs on the `PATH`. Returns false if it is missing, to skip
    /// the test.
    #[must_use]
    #[track_caller]
    pub fn link_program(&self, name: &str) -> bool {
        let Some(program) = find(name) else {
            skip_test(&format!("`{name}`"));
            return false;
        };
        symlink(program, self.root().join("bin").join(name)).unwrap();
        true
    }
}

impl World {
    /// Like [`World::link_program`], but links the real interpreter, not a version manager's shim.
    #[must_use]
    #[track_caller]
    pub fn link_python(&self) -> bool {
        if !self.link_program("python3") {
            return false;
        }
        let ask = ["-c", "import os, sys; print(os.path.realpath(sys.executable), end='')"];
        let real = std::process::Command::new("python3").args(ask).output().unwrap().stdout;
        let link = self.root().join("bin/python3");
        std::fs::remove_file(&link).unwrap();
        symlink(String::from_utf8(real).unwrap(), link).unwrap();
        true
    }
}
