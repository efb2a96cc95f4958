/* SPIN's verifier tries an escape's options in reverse order, and so always takes this else. */
byte x;
active proctype p() { { x == 1 } unless { if :: x == 0 :: else -> assert(false) fi } }
