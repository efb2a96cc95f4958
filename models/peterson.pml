/* Peterson's mutual exclusion for two processes.
 *
 *     lariat check models/peterson.pml --fair
 *
 * Everything holds. `served` needs --fair: without it, a process that could move may be passed
 * over for ever while the other one idles. Compare peterson_broken.pml.
 */

bool wants[2];
bit turn;
byte inside;

active [2] proctype user() {
    do
    :: printf("busy with something else\n")
    :: wants[_pid] = true;
       turn = 1 - _pid;                 /* if both want to enter, the last one here waits */
waiting:
       !wants[1 - _pid] || turn == _pid;  /* a condition blocks until it is true */
critical:
       inside++;
       assert(inside == 1);
       inside--;
       wants[_pid] = false
    od
}

ltl exclusive { [] !(user[0]@critical && user[1]@critical) }
ltl served { [] (user[0]@waiting -> <> user[0]@critical) }
