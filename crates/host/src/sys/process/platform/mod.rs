//! What differs between Linux and other systems. Both modules offer the same items.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod monitor;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod native;
#[cfg(target_os = "linux")]
mod syscalls;

pub use self::native::*;
