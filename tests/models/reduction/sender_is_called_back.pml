/* The receiver answers within the sender's step, so that step also writes g. */
chan c = [0] of { byte };
chan d = [0] of { byte };
byte g;
active proctype caller() { c!1; d?g; end: do :: false od }
active proctype relay() { atomic { c?_; d!1 }; end: do :: false od }
active proctype reader() { skip; assert(g == 1); end: do :: false od }
