//! Inside the shim: starts the command, with its environment and in its sandbox.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{env, path};

use super::platform::{self, Monitor};
use super::spec::{ShimRequest, Spec};

pub(super) fn command(
    request: &ShimRequest,
    stdout: PipeWriter,
    stderr: PipeWriter,
) -> io::Result<(Child, Option<Monitor>)> {
    let spec = &request.spec;
    let mut command = command_for(spec)?;
    command.env(request.mark.variable(), "1").stdout(stdout).stderr(stderr);
    if spec.mounts.is_empty() {
        return spawn(command, spec);
    }
    platform::with_mounts(io::stderr().as_fd(), &spec.mounts, || spawn(command, spec))
}

fn command_for(spec: &Spec) -> io::Result<Command> {
    let (program, args) =
        spec.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let stdin = match &spec.stdin {
        Some(path) => File::open(path)
            .map_err(|error| io::Error::other(format!("cannot read {path}: {error}")))?
            .into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    for name in &spec.unset {
        command.env_remove(name);
    }
    let from_file = spec.env_file.iter().flat_map(dotenvy::from_path_iter).flatten().flatten();
    command.envs(
        from_file.filter(|(name, _)| env::var_os(name).is_none() || spec.unset.contains(name)),
    );
    command.args(args).envs(&spec.env).stdin(stdin);
    command.envs(spec.run_tag.iter().map(|run_tag| (run_tag.word(), "1")));
    command.current_dir(&spec.cwd).env("PWD", path::absolute(&spec.cwd)?);
    // In a group of its own, the command's `kill 0` spares the shim.
    command.process_group(0);
    platform::end_with_parent(&mut command);
    Ok(command)
}

/// The command's mounts must be in place, since Landlock's rules are tied to the files they show.
fn spawn(mut command: Command, spec: &Spec) -> io::Result<(Child, Option<Monitor>)> {
    if let Some(writable) = &spec.writable {
        platform::confine(&mut command, writable, spec)?;
    }
    let mut monitor = spec.is_monitored.then(|| Monitor::attach(&mut command, spec)).transpose()?;
    let child = command.spawn().map_err(|error| {
        let (program, cwd) = (command.get_program().display(), &spec.cwd);
        io::Error::other(if cwd.is_dir() {
            format!("cannot run `{program}`: {error}")
        } else {
            format!("cannot run `{program}`: there is no folder {cwd}")
        })
    })?;
    monitor.iter_mut().for_each(Monitor::begin);
    Ok((child, monitor))
}
