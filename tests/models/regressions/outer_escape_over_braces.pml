/* The outer escape wins, whatever braces stand between. SPIN's verifier takes both. */
byte x;
active proctype p() { { { { x = 3 } unless { x = 1 } } } unless { x = 2 }; assert(x == 2) }
