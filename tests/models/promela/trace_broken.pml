/* The second request may be sent before the first is answered.
   Model-labelled kind: SPIN finds the violation but does not call it an assertion. */
chan to = [2] of { byte };
chan back = [2] of { byte };
active proctype client() { to!1; to!1; back?_; back?_ }
active proctype server() { end: do :: to?_; back!2 od }
trace { end: do :: to!1; back!2 od }
