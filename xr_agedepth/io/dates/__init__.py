"""Tables of radiocarbon and calendar dates, and profiles of 210Pb."""
