/* With a priority, SPIN leaves `x` out of the state and misses the failure. */
active proctype p() priority 2 { bit x; do :: x = 1 - x :: assert(x == 0) od }
