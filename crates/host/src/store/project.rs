//! The user's project, as one supervisor sees it.

use std::sync::Arc;

use dualloop_core::config::Settings;

use super::layout::Layout;
use crate::git::Repo;

pub(crate) struct Project {
    pub(crate) repo: Arc<Repo>,
    pub(crate) layout: Layout,
    pub(crate) settings: Settings,
}
