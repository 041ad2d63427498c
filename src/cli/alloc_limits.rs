//! Keeps the allocators from taking addresses that they do not use.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

/// Else mimalloc takes addresses by the gigabyte, and the C library 64 MiB for each thread.
const LIMITS: [(&str, &str); 2] = [("MIMALLOC_ARENA_RESERVE", "0"), ("MALLOC_ARENA_MAX", "1")];

/// Allocators read their settings before `main`, so under `ulimit -v` the program starts again.
pub fn restart_if_addresses_are_few() {
    if getrlimit(Resource::RLIMIT_AS).is_ok_and(|(soft, _)| soft != RLIM_INFINITY)
        && LIMITS.iter().any(|&(name, value)| env::var_os(name) != Some(value.into()))
        && let (Ok(program), Some(name)) = (env::current_exe(), env::args_os().next())
    {
        let _ = Command::new(program).arg0(name).args(env::args_os().skip(1)).envs(LIMITS).exec();
    }
}
