/* Passing such a label in the last step of a run is no cycle through it. */
byte n;
active proctype p() { atomic { n = 1; accept: n = 2; n = 0 }; end: false }
