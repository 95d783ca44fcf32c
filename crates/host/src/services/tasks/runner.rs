//! Runs one execution of a task: decides whether it is needed, builds its run request, and records
//! the outcome.

use std::time::Duration;

use dualloop_core::base::id::PacketId;
use dualloop_core::config::permissions::{Skill, TaskPermissions};
use dualloop_core::config::{Routine, Settings, TaskDefinition};
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::Flags;
use dualloop_core::run::state::State;
use dualloop_core::task::{Execution, ExecutionOutcome, skill_briefing};
use dualloop_core::text::{one_line, plain_line, quoted};
use jiff::Timestamp;

use super::validate::{skill_files, validate};
use super::{TaskHistory, find, zone_of};
use crate::features::records;
use crate::git::{Repo, foreign_variables};
use crate::runs;
use crate::store::input;
use crate::store::layout::Layout;
use crate::store::lock::SupervisorLock;
use crate::supervisor::{RunInput, RunRequest, Supervisor, TaskRequest};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::{self, Cancel, Exit, Spec};

/// Added to the task's limit for the shim's timeout. The supervisor ends an agent at the limit, and
/// the shim does so this much later if no supervisor is running.
const SHIM_MARGIN: Duration = Duration::from_secs(3);

/// A task's instance, locked by this process.
pub struct TaskRunner {
    pub supervisor: Supervisor,
    name: PacketId,
    task: TaskDefinition,
    history: TaskHistory,
    began: Timestamp,
}

pub enum Start {
    Run(Box<RunRequest>),
    /// The execution is skipped, for this reason.
    Skip(String),
}

impl TaskRunner {
    /// Locks the task's instance. The inner error is the pid of the process that is already
    /// executing the task.
    pub fn take(repo: Repo, mut settings: Settings, name: &str) -> Result<Result<Self, i32>> {
        let (name, task) =
            find(&settings, name).map(|(name, task)| (name.clone(), task.clone()))?;
        let layout = Layout::for_task(&repo, &name)?;
        let lock = match SupervisorLock::try_take(&layout)? {
            Ok(lock) => lock,
            Err(pid) => return Ok(Err(pid)),
        };
        match task.routine {
            Routine::Plan(_) => settings.timeout = settings.timeout.min(task.limit + SHIM_MARGIN),
            Routine::Skill(_) => {
                settings.timeout = task.limit + SHIM_MARGIN;
                (settings.planner, settings.council) = (Vec::new(), Vec::new());
            }
        }
        let history = TaskHistory::open(&layout)?;
        let supervisor = Supervisor::open_locked(layout, lock, repo, settings)?;
        Ok(Ok(Self { supervisor, name, task, history, began: Timestamp::now() }))
    }

    /// Decides whether to run the task. The conditions for skipping it are checked first, unless
    /// the user forces it or an execution is still under way.
    pub fn start(&self, force: bool) -> Result<Start> {
        let latest = runs::latest(self.supervisor.layout(), |_| true)?;
        let was_killed = latest.as_ref().is_some_and(|state| state.session.outcome.is_none());
        let last = self.last_with_a_run(latest.as_ref().filter(|_| !was_killed))?;
        if !force
            && !was_killed
            && let Some(reason) = self.skip_reason()?
        {
            return Ok(Start::Skip(reason));
        }
        let (root, task) = (self.supervisor.repo.root(), &self.task);
        validate(&self.supervisor.repo, &self.supervisor.settings, &self.name, task)?;
        let (mut source, mut skill, mut kept) = (None, None, None);
        let plan = match &task.routine {
            Routine::Plan(path) => {
                let plan = input::plan(&root.join(path))?.value;
                if plan.packets.is_empty() && !latest.as_ref().is_some_and(State::is_unfinished) {
                    return Ok(Start::Skip(format!("Nothing is open in {path}.")));
                }
                source = root.join(path).canonicalize_utf8().ok();
                plan
            }
            Routine::Skill(path) => {
                let (text, public) =
                    (input::text(&root.join(path.as_str()))?, self.supervisor.layout().public());
                let briefing = skill_briefing(&text, last.as_ref(), task.limit, public.as_str());
                skill = Some(Skill { path: path.clone(), briefing });
                if last.is_some_and(|last| last.outcome == ExecutionOutcome::Incomplete) {
                    kept =
                        latest.and_then(|state| state.worklist.planned().next()?.work().cloned());
                }
                Plan { packets: vec![self.packet()], ..Plan::default() }
            }
        };
        let skills = skill_files(&self.supervisor.repo, &self.supervisor.settings)?;
        let permissions = TaskPermissions::new(
            &self.name,
            task,
            skill,
            &self.supervisor.settings,
            skills.iter().map(String::as_str),
        );
        let request = TaskRequest { permissions, branch: task.branch.clone(), source, plan, kept };
        let flags = Flags {
            agent: task.agent.clone(),
            budget_usd: task.budget,
            max_time: Some(task.limit),
            ..Flags::default()
        };
        Ok(Start::Run(Box::new(RunRequest { subject: RunInput::Task(Box::new(request)), flags })))
    }

    /// Records how a session went.
    pub fn finish(&self, state: &State) -> Result<Execution> {
        self.record(Execution::of(state, Timestamp::now()))
    }

    /// Records an execution that had no session, or none that ended cleanly.
    pub fn finish_early(&self, outcome: ExecutionOutcome, summary: String) -> Result<Execution> {
        self.record(Execution::without_run(self.began, outcome, summary))
    }

    fn record(&self, execution: Execution) -> Result<Execution> {
        self.history.add(&self.name, &execution)?;
        let summary = plain_line(&one_line(&execution.summary, 4_000));
        let heading = plain_line(&format!("Task {}: {}", self.name, execution.outcome));
        let entry = format!("{heading}\n\n{summary}");
        records::add_to_agenda(self.supervisor.layout(), &format!("{}\n", entry.trim_end()))?;
        Ok(execution)
    }

    /// Returns the latest execution that had a run. Records the `ended` session first if a kill
    /// came between its end and its record.
    fn last_with_a_run(&self, ended: Option<&State>) -> Result<Option<Execution>> {
        let last = self.history.latest(&self.name, |execution| execution.run.is_some())?;
        let is_recorded = |state: &State| {
            last.as_ref().is_some_and(|last| {
                last.run.as_ref() == Some(&state.run) && last.session == state.session.number
            })
        };
        match ended.filter(|state| !is_recorded(state)) {
            Some(state) => self.finish(state).map(Some),
            None => Ok(last),
        }
    }

    fn skip_reason(&self) -> Result<Option<String>> {
        if let Some(period) = self.task.once_per {
            let zone = zone_of(&self.task);
            let done = self.history.latest(&self.name, |e| e.outcome == ExecutionOutcome::Done)?;
            if done.is_some_and(|done| period.contains_both(done.started, self.began, &zone)) {
                return Ok(Some(format!("It is done for this {period}.")));
            }
        }
        let Some(condition) = &self.task.skip_if else { return Ok(None) };
        let spec = Spec {
            // Check the syntax first, since a syntax error has the same exit status as many an
            // ordinary "no".
            argv: ["sh", "-c", r#"sh -n -c -- "$1" || exit 127; eval "$1""#, "sh", condition]
                .map(Into::into)
                .into(),
            cwd: self.supervisor.repo.root().into(),
            unset: foreign_variables().to_vec(),
            timeout: self.task.limit,
            ..Spec::default()
        };
        let result = process::run(&spec, &Cancel::default()).doing("run", condition)?;
        match result.exit {
            Exit::Code(0) => Ok(Some("Its `skip_if` holds.".into())),
            // From 126 on, the status means that the shell could not start the command.
            Exit::Code(1..126) => Ok(None),
            Exit::Cancelled => Err(Error::Cancelled),
            _ => Err(Error::Settings(format!(
                "`skip_if` gave no answer: {} could not start, or did not end within `limit`. {}",
                quoted(condition),
                one_line(&result.output, 300)
            ))),
        }
    }

    fn packet(&self) -> Packet {
        let began = self.began.to_zoned_datetime(zone_of(&self.task));
        let title = format!("Scheduled work of {}", began.strftime("%Y-%m-%d %H:%M:%S %Z"));
        let packet =
            Packet::new(self.name.clone(), title, self.task.writes.clone().unwrap_or_default());
        Packet { checks: self.task.checks.clone(), allow: self.task.allow.clone(), ..packet }
    }
}
