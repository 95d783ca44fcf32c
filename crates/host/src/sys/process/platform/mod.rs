//! What differs between Linux and other systems. Both modules offer the same items.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod native;

pub use self::native::*;
