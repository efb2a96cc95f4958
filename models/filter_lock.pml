/* Peterson's filter lock for N processes: each of N - 1 levels holds one process back.
 *
 *     lariat check models/filter_lock.pml -D N=4
 *
 * Everything holds. Each further process multiplies the states by a hundred or more, which makes
 * this the model for trying --threads, --memory and --no-reduce.
 */

#ifndef N
#define N 3
#endif

byte level[N];                          /* how far each process has come */
byte victim[N];                         /* who came last to each level */
byte inside;

active [N] proctype user() {
    byte step, other;
    do
    :: for (step : 1 .. N - 1) {
           level[_pid] = step;
           victim[step] = _pid;
           for (other : 0 .. N - 1) {
               other == _pid || level[other] < step || victim[step] != _pid
           }
       }
       inside++;
       assert(inside == 1);
       inside--;
       level[_pid] = 0
    od
}

ltl exclusive { [] (inside <= 1) }
