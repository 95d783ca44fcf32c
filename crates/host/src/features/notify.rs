//! Hands events to the user's `notify` command.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use camino::Utf8Path;
use dualloop_core::base::id::{PacketId, PacketNumber, RunId};
use dualloop_core::config::Settings;
use dualloop_core::run::state::{Phase, State};
use dualloop_core::text::one_line;
use dualloop_core::view::notification::{Notification, NotificationEvent};
use jiff::Timestamp;

use crate::git::foreign_variables;
use crate::store::project::Project;
use crate::sys::process::{self, Exit, Spec};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Gives the command one line of JSON, and waits for it. Returns a warning if that went wrong.
#[must_use]
fn run_command(settings: &Settings, root: &Utf8Path, event: &Notification) -> Option<String> {
    let spec = Spec {
        argv: settings.notify.clone()?,
        cwd: root.into(),
        unset: foreign_variables().to_vec(),
        timeout: TIMEOUT,
        ..Spec::default()
    };
    let line = serde_json::to_string(event).map_err(std::io::Error::from);
    let cause = match line.and_then(|line| process::run_with_input(spec, (line + "\n").as_bytes()))
    {
        Err(error) => error.to_string(),
        Ok(finished) => match finished.exit {
            Exit::Code(0) => return None,
            Exit::Code(code) => format!("it exited with {code}. {}", finished.output),
            Exit::Signal(signal) => format!("signal {signal} ended it."),
            Exit::TimedOut | Exit::Stalled => format!("it took over {} s.", TIMEOUT.as_secs()),
            Exit::Cancelled => "it was cancelled.".into(),
            Exit::NotStarted(why) => why,
        },
    };
    Some(format!("`notify` failed: {}", one_line(&cause, 300)))
}

/// Sends a notification about a run or a task. Returns a warning if that went wrong.
#[must_use]
pub fn send(
    settings: &Settings,
    root: &Utf8Path,
    (run, task): (Option<RunId>, Option<PacketId>),
    news: NotificationEvent,
) -> Option<String> {
    run_command(
        settings,
        root,
        &Notification::new(news, root.to_string(), run, task, Timestamp::now()),
    )
}

/// Sends workers' questions to the command in the background. The supervisor waits for it only at
/// the end.
pub(crate) struct Notifier {
    /// The questions already sent, each as its packet and the number of the dispatch that asked.
    sent: BTreeSet<(PacketNumber, usize)>,
    calls: Vec<JoinHandle<Option<String>>>,
}

impl Notifier {
    /// Creates a notifier that skips the questions from earlier sessions.
    pub(crate) fn new(state: &State) -> Self {
        Self { sent: questions(state).map(|(key, ..)| key).collect(), calls: Vec::new() }
    }

    pub(crate) fn watch(&mut self, project: &Arc<Project>, state: &State) {
        if project.settings.notify.is_none() || !state.rules.publishes {
            return;
        }
        for (_, packet, question) in questions(state).filter(|(key, ..)| self.sent.insert(*key)) {
            let news =
                NotificationEvent::Question { packet: packet.clone(), question: question.clone() };
            let task =
                state.session.policy.task.as_ref().map(|permissions| permissions.name.clone());
            let (project, about) = (Arc::clone(project), (Some(state.run.clone()), task));
            let call = move || send(&project.settings, project.layout.root(), about, news);
            self.calls.push(thread::spawn(call));
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.calls.iter().all(JoinHandle::is_finished)
    }

    /// Waits for the commands that still run, and returns the warnings.
    pub(crate) fn finish(&mut self) -> Vec<String> {
        self.calls.drain(..).filter_map(|call| call.join().ok().flatten()).collect()
    }
}

fn questions(state: &State) -> impl Iterator<Item = ((PacketNumber, usize), &PacketId, &String)> {
    state.worklist.waiting().filter_map(|progress| {
        let Phase::Waiting { question } = &progress.phase else { return None };
        Some(((progress.number, progress.attempts.len()), &progress.packet.id, question))
    })
}
