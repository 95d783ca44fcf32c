//! Typed calls to git. Every one is built in [`call`], which turns off hooks and other settings
//! that would interfere.

mod batch;
mod blobs;
mod bundle;
mod call;
mod commits;
mod file;
mod gc;
mod history;
mod junk;
mod merge_state;
mod objects;
mod patch;
mod preflight;
mod refs;
mod repo;
mod trees;
mod uncommitted;
mod worktree;

pub(crate) use self::call::{Git, foreign_variables, users_git};
pub(crate) use self::history::History;
pub(crate) use self::merge_state::{KnownCommit, MergeState, SoughtChange};
pub(crate) use self::objects::{GitPath, TreeChange, TreeEntry};
pub(crate) use self::preflight::{OLDEST_GIT, identity_in};
pub(crate) use self::refs::{RefEdit, RunRefs};
pub use self::repo::Repo;

/// The files of a git directory that decide what a checkout has in it.
pub(crate) const CHECKOUT_RULES: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];
