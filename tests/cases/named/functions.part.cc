// It takes no snapshot, and has a function with the name and the type of the other file's.
#include "functions.hpp"

static double twice(double x) { return 11 * x; }

auto other_twice() -> double (*)(double) { return twice; }
