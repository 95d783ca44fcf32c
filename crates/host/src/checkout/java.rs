//! Points Java to the checkout's temporary folder where `/tmp` is closed. Java ignores `TMPDIR`.
//!
//! `JAVA_TOOL_OPTIONS` reaches every JVM, but each one prints it, which fails a check that compares
//! output. So it is kept for build tools, and plain `java` gets the option from a wrapper.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use dualloop_core::text::shell_word;
use dualloop_gates::reports::programs;

use super::Checkout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::{Permission, Spec};

const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// The files of build tools that start JVMs by their full path.
pub(super) const BUILD_FILES: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "build.xml",
    "pom.xml",
    "project.clj",
    "settings.gradle",
    "settings.gradle.kts",
];

impl Checkout {
    /// `command` is the shell line that `spec` runs, if it runs one.
    pub(super) fn point_java_to_tmpdir(&self, spec: &mut Spec, command: &str) -> Result<()> {
        if spec.permission("/tmp/new".into()) == Permission::Write {
            return Ok(());
        }
        let option = format!("-Djava.io.tmpdir={}", self.temporary);
        let runs_java = programs(command).0.iter().any(|program| program == "java");
        if self.config.environment.has_jvm_build && !runs_java {
            // The user's options come last, and so rank higher.
            let options = format!("\"{option}\" {}", env::var(OPTIONS).unwrap_or_default());
            spec.env.insert(OPTIONS.into(), options.trim_end().into());
        } else if let Some(java) = &self.config.environment.java {
            let folder = self.private.join("bin");
            let wrapper = folder.join("java");
            let script = format!(
                "#!/bin/sh\nexec {} {} \"$@\"\n",
                shell_word(java.as_str()),
                shell_word(&option)
            );
            if fs::read_to_string(&wrapper).ok().as_ref() != Some(&script) {
                files::replace(&wrapper, script)?;
                fs::set_permissions(&wrapper, Permissions::from_mode(0o755))
                    .doing("write", &wrapper)?;
            }
            let path =
                spec.env.remove("PATH").or_else(|| env::var("PATH").ok()).unwrap_or_default();
            spec.env.insert("PATH".into(), format!("{folder}:{path}"));
        }
        Ok(())
    }
}
