/* A state of over a kilobyte, whose processes each drag a long trail of cells behind a cursor. */
#ifndef N
#define N 4
#endif
typedef Track { byte cell[250]; byte at }
Track track[4];
active [4] proctype walker() {
	do
	:: d_step {
		track[_pid].cell[track[_pid].at * 5] = 255 - track[_pid].cell[track[_pid].at * 5];
		track[_pid].at = (track[_pid].at + 1) % N
	}
	od
}
