/* A notrace is violated by a run that matches it to the end.
   Model-labelled kind: SPIN finds the violation but does not call it an assertion. */
chan c = [2] of { byte };
active proctype p() { c!1; if :: c!2 :: c!3 fi }
notrace { c!1; c!2 }
