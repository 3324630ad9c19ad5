//! The process's memory allocator.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// From mimalloc.h; the crate has no binding for this option.
unsafe extern "C" {
    fn mi_option_set(option: c_int, value: c_long);
}
const PURGE_DELAY: c_int = 15;
const KEEP_MILLISECONDS: c_long = 10_000;
const BRIEF_MILLISECONDS: c_long = 10;
const NEVER: c_long = -1;
const SMALL_LIMIT_BYTES: usize = 1_000_000_000;

/// Keeps freed memory for the next query. The kernel takes longer to clear a page than most
/// operators take to fill it, and by default mimalloc gives pages back after a second.
///
/// What is kept comes to a few hundred megabytes, for which a small limit has no room.
pub fn keep_freed_memory(memory_limit: Option<usize>) {
    set_purge_delay(match memory_limit {
        Some(..SMALL_LIMIT_BYTES) => BRIEF_MILLISECONDS,
        _ => KEEP_MILLISECONDS,
    });
}

/// For the end of the process, where mimalloc would give its pages back a few at a time.
pub fn leave_memory_to_the_kernel() {
    set_purge_delay(NEVER);
}

fn set_purge_delay(milliseconds: c_long) {
    // SAFETY: the option takes any number, and may change while other threads allocate.
    unsafe {
        mi_option_set(PURGE_DELAY, milliseconds);
    }
}
