//! Deals with the tools that ignore `TMPDIR`, where there is no private `/tmp`: Java and .NET.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use dualloop_core::text::shell_word;
use dualloop_gates::reports::programs;

use super::Checkout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;
use crate::sys::process::{Permission, Spec};

const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// The files of build tools that start JVMs by their full path.
pub(super) const JVM_BUILDS: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "build.xml",
    "pom.xml",
    "project.clj",
    "settings.gradle",
    "settings.gradle.kts",
];
/// The endings of the names of .NET projects' files.
pub(super) const DOTNET_PROJECTS: &[&str] = &[".csproj", ".fsproj", ".vbproj"];

impl Checkout {
    /// `command` is the shell line that `spec` runs, if it runs one.
    pub(super) fn adapt_to_closed_tmp(&self, spec: &mut Spec, command: &str) -> Result<()> {
        if spec.permission("/tmp/new".into()) == Permission::Write {
            return Ok(());
        }
        let (programs, _) = programs(command);
        let runs = |name: &str| programs.iter().any(|program| program == name);
        // MSBuild's processes meet at sockets in `/tmp`, and wait for each other without a word.
        if self.config.environment.dotnet_projects > 1 {
            let message = "`dotnet` hangs on a build of several projects unless it can write \
                           `/tmp`, which the sandbox closes here. To open it, add `/tmp` to \
                           `writable` under `[sandbox]`.";
            if runs("dotnet") {
                return Err(Error::Settings(message.into()));
            }
            self.report_once("dotnet", message);
        }
        self.point_java_to_tmpdir(spec, runs("java"))
    }

    /// `JAVA_TOOL_OPTIONS` reaches every JVM, but each one prints it, which fails a check that
    /// compares output. So it is kept for build tools, and plain `java` gets a wrapper.
    fn point_java_to_tmpdir(&self, spec: &mut Spec, runs_java: bool) -> Result<()> {
        let option = format!("-Djava.io.tmpdir={}", self.temporary);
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
