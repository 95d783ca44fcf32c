//! Worlds in which dualloop has each kind of sandbox.

use std::fs;
use std::process::{Command, Stdio};

use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};

use super::programs::find;
use super::{World, skip_test};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tier {
    /// Namespaces, for a user whose home lies beneath the overlay on `/tmp`.
    InTmp,
    /// Namespaces, for a user who is not root.
    Namespaces,
    /// As on Ubuntu 24.04, and in most containers.
    LandlockAlone,
}

/// Whether the kernel has Landlock as of Linux 6.12. If not, the test must be skipped.
#[track_caller]
pub fn has_landlock() -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let found = strict.scope(Scope::Signal).is_ok();
    if !found {
        skip_test("Landlock");
    }
    found
}

/// Runs the scenario in each tier that this machine can give.
#[track_caller]
pub fn in_each_tier(scenario: impl Fn(&World, Tier)) {
    for tier in [Tier::InTmp, Tier::Namespaces, Tier::LandlockAlone] {
        if let Some(world) = World::in_tier(tier) {
            eprintln!("In {tier:?}:");
            scenario(&world, tier);
        }
    }
}

impl World {
    /// Like [`World::new`]. `None` if the test must be skipped.
    #[track_caller]
    pub fn in_tier(tier: Tier) -> Option<Self> {
        let world = Self::empty_in(if tier == Tier::InTmp { "/tmp" } else { "/var/tmp" });
        world.sh("git init -q");
        world.commit("echo hello > README");
        (has_landlock() && world.limit_to(tier)).then_some(world)
    }

    /// Makes `dualloop` start in that tier. Returns false if the test must be skipped.
    #[track_caller]
    pub fn limit_to(&self, tier: Tier) -> bool {
        let mut trial = Command::new("unshare");
        let trial = trial.args(["-Urm", "true"]).stderr(Stdio::null()).status();
        let Some(unshare) = find("unshare").filter(|_| trial.is_ok_and(|it| it.success())) else {
            if tier != Tier::LandlockAlone {
                skip_test("user namespaces");
            }
            return tier == Tier::LandlockAlone;
        };
        let as_user = format!("{unshare} --map-user=1000 --map-group=1000");
        // The one namespace that this leaves is used up by becoming that user.
        let limit = "echo 1 > /proc/sys/user/max_user_namespaces";
        let prefix = match tier {
            Tier::InTmp => return true,
            Tier::Namespaces => as_user,
            Tier::LandlockAlone => {
                format!("{unshare} -r sh -c '{limit}; exec \"$@\"' sh {as_user}")
            }
        };
        let program = env!("CARGO_BIN_EXE_dualloop");
        fs::remove_file(self.path("../bin/dualloop")).unwrap();
        self.write("../launcher", format!("#!/bin/sh\nexec {prefix} {program} \"$@\"\n"));
        // A copy, since a file that this process has just written may be too busy to run.
        self.sh("cp ../launcher ../bin/dualloop; chmod +x ../bin/dualloop");
        true
    }
}
