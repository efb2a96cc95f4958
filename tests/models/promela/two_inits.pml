/* Each init is a process. */
byte n;
init { n++ }
init { n = n + 2 }
