//! Finds a command's processes in the system's process table, when no shim has adopted them.

use std::collections::BTreeSet;

use rustix::process::{Pid, Signal, getpid};

/// A row of the process table.
pub(super) trait Process: Sized {
    /// Reading every environment is slow, so it may be left out.
    fn all(with_environment: bool) -> Vec<Self>;
    fn kin(&self) -> Kin;
    fn has_variable(&self, name: &str) -> bool;
    fn send(&self, signals: &[Signal]);
}

#[derive(Clone, Copy)]
pub(super) struct Kin {
    pub pid: Pid,
    pub parent: Option<Pid>,
    /// Not a `Pid`, since in a container it can be 0.
    pub session: i32,
    pub is_zombie: bool,
}

/// The processes with a command's mark, their sessions, and their descendants.
///
/// A shim starts a session, so any session with a marked member was started by the shim or by a
/// descendant, and holds nothing else.
pub(super) struct Family {
    mark: String,
    sessions: BTreeSet<i32>,
    /// Whether this process is the shim, and its session therefore the family's.
    is_inside: bool,
    /// Whether the last search found any member alive.
    was_alive: bool,
}

impl Family {
    /// The family of this shim's command.
    pub fn of_own_command(mark: &str) -> Self {
        Self { mark: mark.into(), sessions: BTreeSet::new(), is_inside: true, was_alive: false }
    }

    pub fn of_dead_shim(mark: &str, shim: Option<Pid>) -> Self {
        let sessions = shim.into_iter().map(Pid::as_raw_pid).collect();
        Self { mark: mark.into(), sessions, is_inside: false, was_alive: false }
    }

    /// Notes the members' sessions, by which they are found once their parents are gone.
    pub fn remember<P: Process>(&mut self) {
        self.members(P::all(false));
    }

    /// Signals each member once. Returns whether any was alive, now or in the last search: one
    /// search can miss a process that is just starting.
    pub fn signal<P: Process>(&mut self, signals: &[Signal]) -> bool {
        let members = self.members(P::all(true));
        members.iter().for_each(|member| member.send(signals));
        let is_alive = members.iter().any(|member| !member.kin().is_zombie);
        std::mem::replace(&mut self.was_alive, is_alive) || is_alive
    }

    fn members<P: Process>(&mut self, mut all: Vec<P>) -> Vec<P> {
        let own = all.extract_if(.., |it| it.kin().pid == getpid()).next();
        let own_session = own.map(|it| it.kin().session);
        if self.is_inside {
            self.sessions.extend(own_session);
        } else {
            all.retain(|it| Some(it.kin().session) != own_session);
        }
        let marked = all.iter().filter(|it| it.has_variable(&self.mark));
        self.sessions.extend(marked.map(|it| it.kin().session));
        let members = with_descendants(all, |it| self.sessions.contains(&it.kin().session));
        // An empty session is forgotten, because its id can be reused.
        self.sessions = members.iter().map(|it| it.kin().session).collect();
        members
    }
}

/// The processes that are `chosen`, and all of their descendants, parents first.
pub(super) fn with_descendants<P: Process>(all: Vec<P>, chosen: impl Fn(&P) -> bool) -> Vec<P> {
    let (mut generation, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(chosen);
    let mut found = Vec::new();
    while !generation.is_empty() {
        let parents: BTreeSet<_> = generation.iter().map(|it| it.kin().pid.as_raw_pid()).collect();
        found.append(&mut generation);
        generation
            .extend(rest.extract_if(.., |it| parents.contains(&Pid::as_raw(it.kin().parent))));
    }
    found
}
