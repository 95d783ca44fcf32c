//! The shim's `main`: where its request comes from, and where its outcome goes.
//!
//! | | detached | attached |
//! |---|---|---|
//! | argument | the job's folder | none |
//! | standard input | the job's lock | requests; closing it cancels the command |
//! | standard output | the job's control pipe | each request's outcome and output |
//! | standard error | the namespace that its commands run in, if any | the same |

use std::io::{self, BufRead, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use rustix::fs::{FlockOperation, flock};

use super::capture::Capture;
use super::folder::Folder;
use super::inherit::{self, Descriptors};
use super::log::Log;
use super::spec::ShimRequest;
use super::tree::{self, Ended};
use super::{RunTag, launch, namespace};

/// Runs the shim or its helper, if this process was started as one. `main` calls this before anything else.
pub fn shim_main() -> Option<ExitCode> {
    // A run tag among the arguments is only there for descendants to read.
    let mut args = env::args_os().skip(1).filter(|word| RunTag::read(word).is_none());
    if args.next()? != launch::SUBCOMMAND {
        return namespace::main();
    }
    let served = inherit::leave_terminal().and_then(|()| match args.next() {
        Some(dir) => detached(&Folder(PathBuf::from(dir).try_into().map_err(io::Error::other)?)),
        None => attached(),
    });
    Some(if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn detached(folder: &Folder) -> io::Result<()> {
    // The inherited descriptors include the orphan lock, which a job that is meant to outlive its
    // supervisor must not hold.
    Descriptors::Close.apply();
    let (lock, control) = (io::stdin(), io::stdout());
    let request = fs::read(folder.spec()).and_then(|line| ShimRequest::decode(&line));
    let logs = [Log::stdout, Log::stderr].map(|log| log(folder.path()).writer());
    let Ended { outcome, .. } = tree::supervise(request, control.as_fd(), logs);
    folder.publish_outcome(&outcome)?;
    // A leftover named pipe would block tools that copy or search the folder later.
    _ = fs::remove_file(folder.control());
    // Our exit wakes the waiters, who must find the lock free by then.
    Ok(flock(lock, FlockOperation::Unlock)?)
}

fn attached() -> io::Result<()> {
    Descriptors::KeepFromChildren.apply();
    let mut control = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if control.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let captures = [Capture::default(), Capture::default()];
        let Ended { outcome, sinks, services } =
            tree::supervise(ShimRequest::decode(&line), control.as_fd(), captures);
        let output = sinks.into_iter().next().map(Capture::into_bytes).unwrap_or_default();
        let header = serde_json::to_string(&(outcome, output.len(), services.is_some()))? + "\n";
        let mut stdout = io::stdout().lock();
        let sent = stdout.write_all(&[header.as_bytes(), &output].concat());
        let sent = sent.and_then(|()| stdout.flush());
        if let Some(services) = services {
            services.serve();
            return sent;
        }
        sent?;
    }
}
