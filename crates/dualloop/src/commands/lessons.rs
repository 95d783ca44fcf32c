//! `lessons`: lists, adds and drops lessons, and resolves escalated friction.

use dualloop_core::base::id::PacketId;
use dualloop_core::config::Routine;
use dualloop_core::learning::lesson::{LessonState, by_owner};
use dualloop_core::text::{code, one_line};
use dualloop_host::features::lessons;
use dualloop_host::services::tasks;
use dualloop_host::store::layout::Layout;
use dualloop_host::{Error, Repo, Result};

use super::{repo_here, settings_of};
use crate::cli::{LessonsArgs, LessonsCommand};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn lessons(LessonsArgs { command, task, json }: LessonsArgs) -> Result<Exit> {
    let repo = repo_here()?;
    let layout = Layout::new(&repo)?;
    match command {
        None => list(&repo, &layout, task.as_deref(), json)?,
        Some(LessonsCommand::Add { text, task }) => {
            let task = task.map(|name| task_with_a_skill(&repo, &name)).transpose()?;
            let id = lessons::add(&layout, task.as_ref(), &text)?;
            term::print(Styled::default().plain(&format!("{id}\n")));
            let file = if task.is_some() { "the task's skill" } else { "the guidance file" };
            term::info(&format!(
                "Workers are told from now on. The next run commits it to {file}."
            ));
        }
        Some(LessonsCommand::Drop { id }) => {
            let lesson = lessons::drop_lesson(&layout, &id)?;
            term::info(&format!("Dropped: {}", lesson.text));
            if lesson.commit.is_some() {
                term::info("The next run that reads its file takes it out of there.");
            }
        }
        Some(LessonsCommand::Resolve { id }) => {
            if !lessons::resolve_friction(&layout, &id)? {
                let id = code(&one_line(&id, 40));
                return Err(Error::Usage(format!(
                    "there is no escalation {id}. `dualloop status` shows their ids."
                )));
            }
            term::info("It counts afresh from now on.");
        }
    }
    Ok(Exit::Success)
}

fn list(repo: &Repo, layout: &Layout, task: Option<&str>, json: bool) -> Result<()> {
    let mut lessons = lessons::lessons(layout)?;
    lessons.retain(|it| it.state != LessonState::Dropped);
    if let Some(name) = task {
        lessons.retain(|lesson| lesson.task.as_deref() == task);
        // A task that is no longer in the settings may still have lessons.
        if lessons.is_empty() {
            task_with_a_skill(repo, name)?;
        }
    }
    if json {
        term::print_json(&lessons);
    } else if lessons.is_empty() {
        term::info("There are no lessons. Workers give them, and so does `dualloop lessons add`.");
    } else {
        let mut text = Styled::default();
        for (owner, lessons) in by_owner(&lessons) {
            text.add(Tone::Strong, &format!("{owner}\n"));
            for lesson in lessons {
                text.add(Tone::Name, &format!("  {}", lesson.id));
                text.plain(&format!("  {} ", lesson.text));
                text.add(Tone::Faint, &format!("({})\n", lesson.describe_state()));
            }
        }
        term::print(&text);
    }
    Ok(())
}

fn task_with_a_skill(repo: &Repo, name: &str) -> Result<PacketId> {
    let settings = settings_of(Some(repo))?;
    let (name, task) = tasks::find(&settings, name)?;
    match task.routine {
        Routine::Skill(_) => Ok(name.clone()),
        Routine::Plan(_) => Err(Error::Usage(format!(
            "`{name}` works through a plan, so its lessons are the project's. Leave out --task."
        ))),
    }
}
