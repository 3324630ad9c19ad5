//! What the services' default limits are shares of.

use sysinfo::{MemoryRefreshKind, System};

/// The bytes of memory of the machine, or of the container if that has a limit.
pub fn total_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory)
}
