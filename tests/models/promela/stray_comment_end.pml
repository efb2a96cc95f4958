/* A comment end that closes nothing is passed over. */
byte n;
active proctype p() { n++; /* n-- /* nested */ */ n++ }
