// Student's t distribution. The degrees of freedom are 1 or more, and need not be whole.
#pragma once

// The chance of a value at least as far from 0 as `t`, on either side.
double student_tails(double t, double freedom);
// The positive value whose tails have that chance.
double student_critical(double chance, double freedom);
