//! Describes the hardware and the operating system, so that a study can be reproduced.

use std::time::SystemTime;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::jobs::table::format_size;

/// Returns the name and value of each machine property that the system reports.
pub fn describe_machine(cores: usize) -> Vec<(String, String)> {
    let refresh_kind = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(refresh_kind).ok();
    let system = system.as_ref();
    let properties = [
        ("Started", Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string())),
        ("Processor", system.and_then(|it| Some(it.cpus().first()?.brand().trim().into()))),
        ("Architecture", Some(System::cpu_arch())),
        ("Usable cores", Some(cores.to_string())),
        ("Memory", system.map(|system| format_size(system.total_memory()))),
        ("System", System::long_os_version().ok()),
        ("Kernel", System::kernel_version().ok()),
        ("Load at the start", System::load_average().ok().map(|load| format!("{:.2}", load.one))),
    ];
    properties.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}
