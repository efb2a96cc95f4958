/* A d_step takes its first executable option, even if a later one could accept a rendezvous.
   SPIN runs that option while the send is pending, and delivers the message in a later step. */
chan r = [0] of { byte };
chan q = [1] of { byte };
byte x;
active proctype sender() { end: r!9 }
active proctype p() {
  d_step { if :: x == 0 -> x = 1 :: r?x fi };
  d_step { if :: q!2 :: r?x fi };
  d_step { if :: q?x :: r?x fi };
  assert(x == 2)
}
