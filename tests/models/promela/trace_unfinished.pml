/* Stopping where the trace is neither at its end nor at an end label is a deadlock. */
chan c = [2] of { byte };
active proctype p() { c!1; end: false }
trace { c!1; c!2 }
