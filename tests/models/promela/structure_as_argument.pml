/* A structure is passed to run by value, and may hold channels of its own. */
typedef Port { chan queue = [1] of { byte }; byte tag = 7 }
typedef Job { byte size; bit urgent }
Port ports[2];
proctype worker(Job job; chan reply) { job.size++; reply!job.size + job.urgent }
init {
	Job job;
	job.size = 2; job.urgent = 1;
	run worker(job, ports[1].queue);
	ports[1].queue?4;
	assert(job.size == 2 && ports[0].tag == 7 && len(ports[0].queue) == 0)
}
