"""The Bacon age-depth model, and Plum, which is Bacon with a profile of 210Pb."""
