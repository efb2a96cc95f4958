//! Runs jobs concurrently within a core limit and a memory limit.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct ResourceRequest {
    pub cores: usize,
    pub memory: usize,
}

/// Runs `execute` on each of `jobs` in a separate thread, always starting the earliest job that
/// fits in the remaining resources. Each job is an index and a request that must not exceed
/// `available`. `on_finish` runs on the calling thread.
pub fn run_scheduled_jobs<T: Send>(
    jobs: impl IntoIterator<Item = (usize, ResourceRequest)>,
    mut available: ResourceRequest,
    stop: &AtomicBool,
    execute: impl Fn(usize) -> T + Sync,
    mut on_finish: impl FnMut(usize, T),
) {
    let mut queues: BTreeMap<ResourceRequest, VecDeque<usize>> = BTreeMap::new();
    jobs.into_iter().for_each(|(job, request)| queues.entry(request).or_default().push_back(job));
    let (sender, receiver) = mpsc::channel();
    let mut running_count = 0;
    std::thread::scope(|scope| {
        loop {
            let fitting = queues.iter_mut().filter(|(request, queue)| {
                !queue.is_empty()
                    && request.cores <= available.cores
                    && request.memory <= available.memory
            });
            let next = fitting.min_by_key(|(_, queue)| queue[0]).filter(|_| !stop.load(Relaxed));
            if let Some((request, job)) =
                next.and_then(|(&request, queue)| Some((request, queue.pop_front()?)))
            {
                available = ResourceRequest {
                    cores: available.cores - request.cores,
                    memory: available.memory - request.memory,
                };
                running_count += 1;
                let (sender, execute) = (sender.clone(), &execute);
                scope.spawn(move || {
                    sender
                        .send((job, request, catch_unwind(AssertUnwindSafe(|| execute(job)))))
                        .ok()
                });
            } else if running_count == 0 {
                break;
            } else {
                let (job, request, result) = receiver.recv().expect("this function holds a sender");
                available = ResourceRequest {
                    cores: available.cores + request.cores,
                    memory: available.memory + request.memory,
                };
                running_count -= 1;
                on_finish(job, result.unwrap_or_else(|panic| resume_unwind(panic)));
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn scheduler_runs_each_job_once_within_limits() {
        let (capacity, mut random) =
            (ResourceRequest { cores: 4, memory: 10 }, fastrand::Rng::with_seed(1));
        let request =
            |_| ResourceRequest { cores: random.usize(1..=4), memory: random.usize(1..=10) };
        let requests: Vec<ResourceRequest> = (0..300).map(request).collect();
        let (running, mut finished) = (Mutex::new(Vec::new()), Vec::new());
        let execute = |job: usize| {
            let mut running = running.lock().unwrap();
            running.push(job);
            assert!(
                running.iter().map(|&index| requests[index].cores).sum::<usize>() <= capacity.cores
            );
            assert!(
                running.iter().map(|&index| requests[index].memory).sum::<usize>()
                    <= capacity.memory
            );
        };
        run_scheduled_jobs(
            requests.iter().copied().enumerate(),
            capacity,
            &AtomicBool::new(false),
            execute,
            |job, ()| {
                running.lock().unwrap().retain(|&other| other != job);
                finished.push(job);
            },
        );
        finished.sort();
        assert_eq!(finished, Vec::from_iter(0..300));
    }
}
