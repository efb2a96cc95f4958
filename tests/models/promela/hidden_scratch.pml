/* A hidden variable that each step writes before reading is no part of the state. */
hidden byte swap, pair[2];
byte a = 1, b = 2;
active [2] proctype p() {
	d_step { swap = a; a = b; b = swap };
	atomic { pair[0] = a; pair[1] = _pid; assert(pair[0] + pair[1] < 4) }
}
