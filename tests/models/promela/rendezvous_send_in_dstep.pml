/* A d_step may open with a rendezvous receive, but a rendezvous send in it is a run-time error. */
chan c = [0] of { byte };
byte n;
active proctype receiver() { d_step { c?n; n++ } }
active proctype sender() { d_step { c!1; n++ } }
