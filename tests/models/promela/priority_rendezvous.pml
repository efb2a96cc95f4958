/* A sender of high priority can shake hands with a receiver of low priority.
   Model-labelled: SPIN refuses priorities together with rendezvous. */
chan c = [0] of { byte };
byte n;
active proctype high() priority 3 { c!1; n = 1; c?_; n = 2 }
active proctype low() { c?_; assert(n == 1); c!2; assert(n == 2) }
