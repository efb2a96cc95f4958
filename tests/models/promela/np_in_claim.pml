/* np_ is false while some process stands at a progress label.
   Model-labelled never row: outside its searches for cycles SPIN takes np_ as true. */
byte n;
active proctype p() { do :: n = 1; progress: n = 2; n = 0 od }
never { do :: np_ == (n != 1) :: np_ != (n != 1) -> break od }
