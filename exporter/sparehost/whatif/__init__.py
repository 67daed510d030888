"""Questions about failures and settings, answered from a report. No I/O, no clock, and nothing changes."""
