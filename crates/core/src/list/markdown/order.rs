//! Turns the order in which tasks are written into dependencies.

use crate::list::Item;

/// Stages that follow each other. Only open items count, so a finished stage breaks no chain.
#[derive(Default)]
pub(super) struct Stages {
    previous: Vec<String>,
    current: Vec<String>,
    is_parallel: bool,
}

impl Stages {
    pub fn after(previous: Vec<String>) -> Self {
        Self { previous, ..Self::default() }
    }

    pub fn end_stage(&mut self) {
        if !self.current.is_empty() {
            self.previous = std::mem::take(&mut self.current);
        }
    }

    /// Adds an item. Consecutive parallel items share a stage.
    pub fn add(&mut self, item: &mut Item, is_parallel: bool) {
        self.add_optional(item, is_parallel);
        if !item.is_finished {
            self.current.push(item.id.clone());
        }
    }

    /// Adds an item that waits for the previous stage, but that nothing waits for.
    pub fn add_optional(&mut self, item: &mut Item, is_parallel: bool) {
        if !(is_parallel && self.is_parallel) {
            self.end_stage();
        }
        self.is_parallel = is_parallel;
        if !item.is_finished {
            item.after.extend_from_slice(&self.previous);
        }
    }

    /// The ids of the last stage. Once they have landed, every stage has.
    pub fn last(mut self) -> Vec<String> {
        self.end_stage();
        self.previous
    }
}
