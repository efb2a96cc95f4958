/* The last value of a short list also fills the remaining elements. */
typedef Row { byte cell[3] = { 4, 5 } }
byte flat[4] = { 1, 2 };
Row rows[2];
active proctype p() { assert(flat[0] == 1 && flat[3] == 2 && rows[1].cell[0] == 4 && rows[1].cell[2] == 5) }
