/* When every process has died, it does not matter where the trace stands. */
chan c = [2] of { byte };
active proctype p() { c!1 }
trace { c!1; c!2 }
