/* An accept label counts even where no stored state is at it.
   Model-labelled accept row: SPIN looks at stored states only, and finds no cycle. */
byte n;
active proctype p() { do :: atomic { n = 1; accept: n = 2; n = 0 } od }
