/* `eval` sees the value from before the receive. SPIN undoes the receive with the value after. */
chan q = [1] of { byte, byte };
byte x;
active proctype p() { q!1,0; if :: q?x,eval(x) :: q?[1,1] -> assert(false) fi }
