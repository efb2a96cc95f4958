//! Reads the memory that a process's control groups leave free, in cgroup v1 and v2.

use std::fs;
use std::path::{Component, Path};

use procfs_core::process::MountInfo;
use procfs_core::{FromBufRead, ProcessCGroups};

/// The file names and keys under which one cgroup version reports memory.
struct CgroupInterface {
    limit_files: &'static [&'static str],
    /// The keys in `memory.stat` of the memory that the kernel cannot reclaim without swap.
    usage_keys: [&'static str; 2],
}

const V1: CgroupInterface = CgroupInterface {
    limit_files: &["memory.limit_in_bytes"],
    usage_keys: ["total_rss", "total_shmem"],
};
/// Above `memory.high` the kernel throttles the group, which stalls a search.
const V2: CgroupInterface =
    CgroupInterface { limit_files: &["memory.max", "memory.high"], usage_keys: ["anon", "shmem"] };

impl CgroupInterface {
    /// Returns the limit of `group` minus its usage, or `None` if its files say `max` or the memory
    /// controller is not enabled for it.
    fn read_free_bytes(&self, group: &Path) -> Option<u64> {
        let parse_limit = |name| read_text(&group.join(name))?.trim().parse::<u64>().ok();
        let limit = self.limit_files.iter().filter_map(parse_limit).min()?;
        let statistics = read_text(&group.join("memory.stat")).unwrap_or_default();
        let entries = statistics.lines().filter_map(|line| line.split_once(' '));
        let usage = entries.filter(|(key, _)| self.usage_keys.contains(key));
        Some(limit.saturating_sub(usage.filter_map(|(_, value)| value.parse::<u64>().ok()).sum()))
    }
}

fn read_text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

/// Returns the minimum of limit minus usage over the process's group and its visible ancestors.
/// `process_directory` is `/proc/self`, or a mock of it.
pub(super) fn read_free_bytes(process_directory: &Path) -> Option<u64> {
    let groups = read_text(&process_directory.join("cgroup"))?;
    let groups = ProcessCGroups::from_buf_read(groups.as_bytes()).ok()?.0;
    let read_mount = |line: &str| {
        let mount = MountInfo::from_line(line).ok()?;
        let (interface, group) = match mount.fs_type.as_str() {
            "cgroup2" => (V2, groups.iter().find(|group| group.hierarchy == 0)?),
            "cgroup" if mount.super_options.contains_key("memory") => (
                V1,
                groups
                    .iter()
                    .find(|group| group.controllers.iter().any(|name| name == "memory"))?,
            ),
            _ => return None,
        };
        let relative = Path::new(&group.pathname).strip_prefix(&mount.root).ok()?;
        // A group outside the process's cgroup namespace is not below this mount.
        if relative.components().any(|component| component == Component::ParentDir) {
            return None;
        }
        let directories = relative.ancestors().map(|ancestor| mount.mount_point.join(ancestor));
        directories.filter_map(|directory| interface.read_free_bytes(&directory)).min()
    };
    read_text(&process_directory.join("mountinfo"))?.lines().filter_map(read_mount).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2_MOUNT: &str = "/ MOUNT rw - cgroup2 cgroup2 rw";

    fn read_mock(groups: &str, mount: &str, files: &[(&str, &str)]) -> Option<u64> {
        let directory = tempfile::tempdir().unwrap();
        let mount_point = directory.path().join("mount");
        let mount = mount.replace("MOUNT", mount_point.to_str().unwrap());
        fs::write(directory.path().join("cgroup"), groups).unwrap();
        fs::write(directory.path().join("mountinfo"), format!("46 36 0:42 {mount}\n")).unwrap();
        for (name, text) in files {
            let path = mount_point.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        read_free_bytes(directory.path())
    }

    #[test]
    fn leaf_without_memory_controller_has_limit_of_its_ancestor() {
        let files = [
            ("job/memory.max", "1000"),
            ("job/step/memory.max", "max"),
            ("job/step/task/cgroup.procs", "1"),
        ];
        assert_eq!(read_mock("0::/job/step/task\n", V2_MOUNT, &files), Some(1000));
    }

    #[test]
    fn memory_high_is_limit() {
        let files = [("job/memory.max", "1000"), ("job/memory.high", "600")];
        assert_eq!(read_mock("0::/job\n", V2_MOUNT, &files), Some(600));
    }

    #[test]
    fn usage_of_sibling_groups_is_subtracted_but_page_cache_is_not() {
        let files = [
            ("job/memory.max", "1000"),
            ("job/memory.stat", "anon 700\nfile 250\nshmem 50\nanon_thp 512"),
            ("job/step/memory.max", "800"),
            ("job/step/memory.stat", "anon 10"),
        ];
        assert_eq!(read_mock("0::/job/step\n", V2_MOUNT, &files), Some(250));
    }

    #[test]
    fn v1_group_is_found_below_root_of_its_mount() {
        let files = [
            ("memory.limit_in_bytes", "1000"),
            ("memory.stat", "rss 1\ntotal_rss 100"),
            ("task/memory.limit_in_bytes", "9223372036854771712"),
        ];
        let mount = "/container MOUNT rw - cgroup cgroup rw,memory";
        assert_eq!(read_mock("4:memory:/container/task\n0::/\n", mount, &files), Some(900));
    }

    #[test]
    fn unlimited_and_unrelated_groups_give_no_limit() {
        assert_eq!(read_mock("0::/job\n", V2_MOUNT, &[("job/memory.max", "max")]), None);
        assert_eq!(read_mock("0::/../other\n", V2_MOUNT, &[("memory.max", "5")]), None);
    }
}
