/* An else that opens a d_step waits for the options of the enclosing choice, also through an inline
   or braces. One in a choice inside the d_step waits for that choice only. */
byte x, taken;
inline fall_back() { else -> taken = 9 }
active proctype p() {
  if :: d_step { x == 0 -> taken = 1 } :: d_step { else -> taken = 9 } fi;
  if :: x == 0 :: d_step { fall_back() } fi;
  if :: x == 0 :: atomic { d_step { { else -> taken = 9 } } } fi;
  assert(taken == 1);
  if :: x == 1 :: d_step { else -> taken = 2 } fi;
  if :: x == 0 :: d_step { if :: x == 1 :: else -> taken = 3 fi } fi
}
