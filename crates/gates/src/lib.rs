//! Verification. Internal: it has no stable API.

pub mod build;
pub mod cleanup;
pub mod gate;
pub mod reports;
pub mod syntax;
pub mod tamper;
pub mod test_side;
