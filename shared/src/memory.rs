//! Bounds the memory that concurrent checks use: only one thread at a time may work on a large input.
//!
//! The limits apply only to a thread inside a [`MemoryScope`]. `pathrule check` enters none.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::Deadline;

/// A thread that reserves more than this must hold the permit.
const MAX_SHARED_BYTES: usize = 6 << 20;

static PERMIT: Mutex<PermitState> = Mutex::new(PermitState { is_held: false, waiting_request_count: 0 });
static PERMIT_CHANGED: Condvar = Condvar::new();

thread_local! {
    /// The bytes that this thread has reserved, or `None` outside a scope.
    static RESERVED_BYTES: Cell<Option<usize>> = const { Cell::new(None) };
}

struct PermitState {
    is_held: bool,
    /// The number of waiting threads that have a deadline. They have priority over background work.
    waiting_request_count: usize,
}

/// Applies the memory limits to the current thread until it is dropped.
#[must_use]
pub struct MemoryScope {
    is_outermost: bool,
    thread_marker: PhantomData<*const ()>,
}

impl MemoryScope {
    /// Starts a scope. A scope inside another has no effect.
    pub fn enter_scope() -> Self {
        let is_outermost = !is_memory_limited();
        if is_outermost {
            RESERVED_BYTES.set(Some(0));
        }
        Self { is_outermost, thread_marker: PhantomData }
    }
}

impl Drop for MemoryScope {
    fn drop(&mut self) {
        if self.is_outermost {
            release_memory();
            RESERVED_BYTES.set(None);
        }
    }
}

/// Returns whether the current thread is inside a [`MemoryScope`].
pub fn is_memory_limited() -> bool {
    RESERVED_BYTES.get().is_some()
}

/// Declares that the thread is about to allocate `byte_count` bytes. If its total becomes large, waits until no other
/// thread's is. Returns false, and reserves nothing, if `deadline` expires first.
#[must_use]
pub fn reserve_memory(byte_count: usize, deadline: Deadline) -> bool {
    let Some(reserved_bytes) = RESERVED_BYTES.get() else { return true };
    let total_bytes = reserved_bytes.saturating_add(byte_count);
    if reserved_bytes <= MAX_SHARED_BYTES && total_bytes > MAX_SHARED_BYTES && !acquire_permit(deadline) {
        return false;
    }
    RESERVED_BYTES.set(Some(total_bytes));
    true
}

/// Ends the thread's reservations. If they were large, returns the freed memory to the operating system.
pub fn release_memory() {
    let Some(reserved_bytes) = RESERVED_BYTES.get() else { return };
    RESERVED_BYTES.set(Some(0));
    if reserved_bytes > MAX_SHARED_BYTES {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: `malloc_trim` has no preconditions, and releases only free pages.
        unsafe {
            libc::malloc_trim(0);
        }
        lock_permit().is_held = false;
        PERMIT_CHANGED.notify_all();
    }
}

/// Makes the allocator unmap large blocks when they are freed. By default, glibc retains up to 64 MiB per thread.
pub fn configure_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` only sets parameters of the allocator, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

fn lock_permit() -> MutexGuard<'static, PermitState> {
    PERMIT.lock().unwrap_or_else(PoisonError::into_inner)
}

fn acquire_permit(deadline: Deadline) -> bool {
    let is_request = deadline != Deadline::NEVER;
    let is_blocked = |state: &mut PermitState| state.is_held || !is_request && state.waiting_request_count > 0;
    let mut state = lock_permit();
    state.waiting_request_count += usize::from(is_request);
    (state, _) = PERMIT_CHANGED
        .wait_timeout_while(state, deadline.get_remaining_time(), is_blocked)
        .unwrap_or_else(PoisonError::into_inner);
    state.waiting_request_count -= usize::from(is_request);
    !std::mem::replace(&mut state.is_held, true)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn large_reservation_excludes_other_large_reservations_until_scope_ends() {
        let reserve_on_other_thread = |byte_count| {
            let thread = std::thread::spawn(move || {
                let _scope = MemoryScope::enter_scope();
                reserve_memory(byte_count, Deadline::from_timeout(Duration::ZERO))
            });
            thread.join().unwrap()
        };
        let scope = MemoryScope::enter_scope();
        assert!(reserve_memory(MAX_SHARED_BYTES, Deadline::NEVER) && reserve_memory(1, Deadline::NEVER));
        assert!(reserve_on_other_thread(MAX_SHARED_BYTES));
        assert!(!reserve_on_other_thread(MAX_SHARED_BYTES + 1));
        drop(scope);
        assert!(reserve_on_other_thread(MAX_SHARED_BYTES + 1));
    }
}
