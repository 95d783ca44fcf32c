//! The small types that every other module shares: ids, paths, scopes, findings and verdicts.

pub mod agent;
pub mod allowance;
pub mod check;
pub mod exit;
pub mod finding;
pub mod id;
pub mod issue;
pub mod money;
pub mod node;
pub mod path;
pub mod schema_types;
pub mod scope;
pub mod time_spent;
pub mod trailer;
