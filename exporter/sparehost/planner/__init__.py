"""Steps 1 to 4: from a fleet and the scheduler's answers to a plan. No I/O, no clock."""
