/* The variable is declared with a buffer, but holds a rendezvous channel when the d_step sends. */
chan r = [0] of { bit }; chan c = [1] of { bit };
active proctype p() { c = r; d_step { c!1; skip } }
active proctype q() { r?1 }
