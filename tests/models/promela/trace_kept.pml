/* Only the operations that a trace names are in its scope, and its position is part of the state. */
mtype = { req, ack };
chan to = [1] of { mtype, bit };
chan back = [1] of { mtype };
active proctype client() { do :: if :: to!req,0 :: to!req,1 fi; back?ack od }
active proctype server() { do :: to?req,_; back!ack od }
trace { do :: to!req,_; back?ack; to!req,_; back?ack od }
