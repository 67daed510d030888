"""What operators run by hand: one pass, a capture, a mirror and the doctor."""
