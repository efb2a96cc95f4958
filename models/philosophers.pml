/* Dining philosophers. Each needs the forks on both sides to eat.
 *
 *     lariat check models/philosophers.pml               a deadlock: all hold their left fork
 *     lariat check models/philosophers.pml -D ORDERED    none, if all take the lower fork first
 */

#ifndef N
#define N 5
#endif

#define LEFT _pid
#define RIGHT ((_pid + 1) % N)

#ifdef ORDERED
#define FIRST (LEFT < RIGHT -> LEFT : RIGHT)
#define SECOND (LEFT < RIGHT -> RIGHT : LEFT)
#else
#define FIRST LEFT
#define SECOND RIGHT
#endif

bool taken[N];

/* Nothing can come between the test and the assignment. */
inline take(fork) {
    atomic { !taken[fork] -> taken[fork] = true }
}

active [N] proctype philosopher() {
    do
    :: take(FIRST);
       take(SECOND);
eating:
       taken[SECOND] = false;
       taken[FIRST] = false
    od
}

ltl neighbours { [] !(philosopher[0]@eating && philosopher[1]@eating) }
