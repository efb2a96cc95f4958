//! Checks MPI's view of a job against the environment that its launcher set.

/// The variables with the task count of Open MPI's `mpirun`, of a PMI launcher and of `srun`. An
/// inner launcher comes first, since its tasks inherit the variables of an outer launcher.
/// `SLURM_NTASKS` is excluded, as it describes the allocation.
const TASK_COUNT_VARIABLES: [&str; 3] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Returns an error if `rank_count` is 1 although the launcher started several tasks: an MPI
/// library that cannot reach its launcher silently makes each task rank 0 of 1.
pub fn check_rank_count(
    rank_count: usize,
    get_variable: impl Fn(&str) -> Option<String>,
) -> Result<(), String> {
    let parse_count = |name| Some((name, get_variable(name)?.parse::<usize>().ok()?));
    match TASK_COUNT_VARIABLES.into_iter().find_map(parse_count) {
        Some((name, task_count)) if rank_count == 1 && task_count > 1 => Err(format!(
            "{name} is {task_count}, but MPI reports 1 rank, so each task would run the whole \
             search; use `srun --mpi=pmix` (see `srun --mpi=list`), or the `mpirun` of the MPI \
             library that lariat was built with"
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_rank_count_with_variables(
        rank_count: usize,
        variables: &[(&str, &str)],
    ) -> Result<(), String> {
        check_rank_count(rank_count, |name| {
            variables.iter().find(|variable| variable.0 == name).map(|variable| variable.1.into())
        })
    }

    #[test]
    fn single_rank_among_several_tasks_is_rejected() {
        for name in TASK_COUNT_VARIABLES {
            assert!(
                check_rank_count_with_variables(1, &[(name, "4")])
                    .unwrap_err()
                    .contains(&format!("{name} is 4"))
            );
            assert_eq!(check_rank_count_with_variables(4, &[(name, "4")]), Ok(()));
        }
    }

    #[test]
    fn intended_single_rank_is_accepted() {
        assert_eq!(check_rank_count_with_variables(1, &[]), Ok(()));
        assert_eq!(check_rank_count_with_variables(1, &[("SLURM_NTASKS", "4")]), Ok(()));
        let nested = [("SLURM_STEP_NUM_TASKS", "4"), ("OMPI_COMM_WORLD_SIZE", "1")];
        assert_eq!(check_rank_count_with_variables(1, &nested), Ok(()));
    }
}
