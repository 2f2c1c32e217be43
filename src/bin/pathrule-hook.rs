//! The hook executable. It defines a C `main`, because the Rust runtime's start-up reads `/proc/self/maps` and
//! allocates signal stacks, which is a measurable part of a hook's run time.

#![no_main]

use std::ffi::{CStr, c_char, c_int};

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes `argc` pointers to strings that are valid until the process exits.
    let read_arg = |index| unsafe { CStr::from_ptr(*argv.add(index)) }.to_str().unwrap_or_default();
    let args: Vec<_> = (1..argc as usize).map(read_arg).collect();
    // A panic exits with status 0, because some clients deny every tool call if a hook crashes.
    std::panic::catch_unwind(|| pathrule_hooks::relay::run_hook(env!("PATHRULE_BUILD"), &args)).unwrap_or(0)
}
