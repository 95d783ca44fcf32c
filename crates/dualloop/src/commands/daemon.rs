//! `daemon`: runs the tasks on their schedules, or installs a service that does.

use dualloop_core::config::schedule::local;
use dualloop_core::task::why_missed;
use dualloop_core::text::{one_line, shell_word};
use dualloop_host::Result;
use dualloop_host::services::daemon::service::{Manager, ServiceFile};
use dualloop_host::services::daemon::{self, DaemonEvent};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::session::install_signal_handlers;
use super::{repo_here, settings_here};
use crate::cli::{DaemonCommand, ServiceManager};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn dispatch(command: Option<DaemonCommand>) -> Result<Exit> {
    match command {
        None => run_daemon(),
        Some(DaemonCommand::Install { print, manager }) => install(print, manager),
        Some(DaemonCommand::Uninstall { manager }) => uninstall(manager),
    }
}

fn run_daemon() -> Result<Exit> {
    let (repo, _) = settings_here()?;
    daemon::run(repo, install_signal_handlers()?, &mut print_event)?;
    Ok(Exit::Stopped)
}

fn print_event(news: DaemonEvent) {
    let zone = &TimeZone::system();
    let (tone, line) = match news {
        DaemonEvent::Due(task, at) => (Tone::Faint, format!("{task}: next at {}", local(at, zone))),
        DaemonEvent::Fired(task, at) => {
            (Tone::Plain, format!("{task}: started for {}", local(at, zone)))
        }
        DaemonEvent::Ended(task, execution) => {
            let summary = one_line(&execution.summary, 200);
            (
                Tone::of_execution(execution.outcome),
                format!("{task}: {}. {summary}", execution.outcome),
            )
        }
        DaemonEvent::Missed(task, missed) => {
            let (first, why) = (local(missed.first, zone), why_missed(&missed, zone));
            (Tone::Attention, format!("{task}: missed {first} ({why})"))
        }
        DaemonEvent::Failing(task, backoff) => {
            (Tone::Bad, format!("{task}: {}", backoff.advice(&task, zone)))
        }
        DaemonEvent::Followed(report) => (Tone::Plain, format!("follow: {report}")),
        DaemonEvent::NothingScheduled => (
            Tone::Attention,
            "No task has a `schedule`. Waiting for dualloop.toml to change.".into(),
        ),
        DaemonEvent::SettingsChanged => (Tone::Plain, "The settings have changed.".into()),
        DaemonEvent::SettingsRefused(why) => {
            (Tone::Attention, format!("The new settings are invalid, so the old ones stay.\n{why}"))
        }
        DaemonEvent::Trouble(what) => (Tone::Bad, what),
    };
    let now = Timestamp::now().to_zoned_datetime(zone.clone()).strftime("%F %T  ").to_string();
    term::info_styled(Styled::new(Tone::Faint, &now).add(tone, line.trim_end()));
}

fn install(print: bool, manager: ServiceManager) -> Result<Exit> {
    let (repo, _) = settings_here()?;
    let file = ServiceFile::of(&repo, manager.into())?;
    if print {
        term::print_bytes(file.text()?.as_bytes());
        return Ok(Exit::Success);
    }
    file.write()?;
    let ServiceFile { name, path, log, .. } = &file;
    let steps = match file.manager {
        Manager::Systemd => format!(
            "  systemctl --user daemon-reload\n  systemctl --user enable --now {name}\n\
             To keep it running while you are logged out:\n  loginctl enable-linger\n\
             To follow it:\n  journalctl --user -fu {name}"
        ),
        Manager::Launchd => format!(
            "  launchctl bootstrap gui/$(id -u) {}\nTo follow it:\n  tail -f {}",
            shell_word(path),
            shell_word(log)
        ),
    };
    term::info(&format!(
        "Wrote {path}. It has your PATH, and none of your shell's keys or tokens.\n\
         To start it, now and at each login:\n{steps}"
    ));
    Ok(Exit::Success)
}

fn uninstall(manager: ServiceManager) -> Result<Exit> {
    let file = ServiceFile::of(&repo_here()?, manager.into())?;
    let ServiceFile { name, path, .. } = &file;
    let stop = match file.manager {
        Manager::Systemd => format!("systemctl --user stop {name}; systemctl --user daemon-reload"),
        Manager::Launchd => format!("launchctl bootout gui/$(id -u)/{name}"),
    };
    term::info(&match file.remove()? {
        true => format!("Removed {path}. If the daemon is running, end it:\n  {stop}"),
        false => format!("Nothing is installed for this checkout: there is no {path}."),
    });
    Ok(Exit::Success)
}

impl From<ServiceManager> for Manager {
    fn from(manager: ServiceManager) -> Self {
        match manager {
            ServiceManager::Systemd => Self::Systemd,
            ServiceManager::Launchd => Self::Launchd,
        }
    }
}
