/* In a d_step, SPIN's verifier takes an option that opens with a block without testing its guard. */
byte x = 1;
active proctype p() { d_step { if :: { x == 0; x = 3 } :: x == 1 -> x = 2 fi }; assert(x == 2) }
