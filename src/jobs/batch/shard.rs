//! Partitions a batch into shards.

use std::str::FromStr;

/// Selects every `count`th job, starting at the 1-based `index`.
#[derive(Clone, Copy, Debug)]
pub struct JobShard {
    pub(super) index: usize,
    pub(super) count: usize,
}

impl JobShard {
    pub(super) fn contains_job(self, job_index: usize) -> bool {
        job_index % self.count == self.index - 1
    }
}

impl FromStr for JobShard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<JobShard, Self::Err> {
        let numbers = text.split_once('/').map(|(index, count)| (index.parse(), count.parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
                Ok(JobShard { index, count })
            }
            _ => Err("expected I/N, where I is from 1 to N"),
        }
    }
}
