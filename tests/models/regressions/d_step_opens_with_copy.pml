/* SPIN writes invalid C for this `d_step` in a model that has a rendezvous channel. */
chan q = [1] of { byte };
chan r = [0] of { byte };
active proctype p() { byte x; q!1; d_step { q?<x>; x++ }; assert(x == 2 && len(q) == 1) }
