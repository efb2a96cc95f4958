/* A sender that loses atomicity rests at the end of its choice, or at a jump, as at any state. */
chan c = [0] of { bit };
byte n;
active proctype sender() {
	atomic { n = 1; if :: c!0 :: c!1 fi };
	atomic { n = 2; c!0; goto done };
done:	n = 3
}
active proctype receiver() { end: do :: c?_ -> assert(n > 0) od }
