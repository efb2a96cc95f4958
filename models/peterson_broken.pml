/* Peterson's algorithm with its two assignments swapped, as a compiler or a processor might.
 *
 *     lariat check models/peterson_broken.pml
 *
 * The counterexample shows how both processes get into the critical section.
 */

bool wants[2];
bit turn;
byte inside;

active [2] proctype user() {
    do
    :: turn = 1 - _pid;                 /* the mistake: this must come second */
       wants[_pid] = true;
       !wants[1 - _pid] || turn == _pid;
critical:
       inside++;
       assert(inside == 1);
       inside--;
       wants[_pid] = false
    od
}

ltl exclusive { [] !(user[0]@critical && user[1]@critical) }
