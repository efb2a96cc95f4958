/* The new process receives within the step that starts it, so that step also writes g. */
chan c = [0] of { byte };
byte g;
proctype child() { c?g; end: do :: false od }
active proctype parent() { atomic { run child(); c!1 }; end: do :: false od }
active proctype reader() { skip; assert(g == 1); end: do :: false od }
