//! Cancels attached commands, by closing their shims' control pipes.

use std::collections::BTreeMap;
use std::io::PipeWriter;
use std::sync::{Arc, Mutex, Weak};

use super::attached::IdleShims;
use crate::sys::sync::locked;

/// Ends every [`run`](super::run) that was given this value or a clone of it, now or later.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    pipes: Arc<Mutex<Pipes>>,
    pub(super) idle: Arc<IdleShims>,
}

#[derive(Debug, Default)]
struct Pipes {
    is_cancelled: bool,
    by_shim: BTreeMap<u32, PipeWriter>,
    children: Vec<Weak<Mutex<Pipes>>>,
}

impl Cancel {
    /// Returns a value that is cancelled with this one, and can also be cancelled by itself.
    pub(crate) fn child(&self) -> Self {
        let mut own = locked(&self.pipes);
        let pipes =
            Arc::new(Mutex::new(Pipes { is_cancelled: own.is_cancelled, ..Pipes::default() }));
        own.children.retain(|child| child.strong_count() > 0);
        own.children.push(Arc::downgrade(&pipes));
        Self { pipes, idle: Arc::clone(&self.idle) }
    }

    pub fn cancel(&self) {
        close(&self.pipes);
    }

    pub fn is_cancelled(&self) -> bool {
        locked(&self.pipes).is_cancelled
    }

    pub(super) fn hold(&self, shim: u32, control: PipeWriter) {
        let mut pipes = locked(&self.pipes);
        if !pipes.is_cancelled {
            pipes.by_shim.insert(shim, control);
        }
    }

    pub(super) fn release(&self, shim: u32) -> Option<PipeWriter> {
        locked(&self.pipes).by_shim.remove(&shim)
    }
}

fn close(pipes: &Mutex<Pipes>) {
    let closed = Pipes { is_cancelled: true, ..Pipes::default() };
    let children = std::mem::replace(&mut *locked(pipes), closed).children;
    children.iter().filter_map(Weak::upgrade).for_each(|child| close(&child));
}
