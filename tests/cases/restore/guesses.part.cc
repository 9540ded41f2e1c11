#include "guesses.hpp"

#include <cstdlib>

static double* two_numbers() { return static_cast<double*>(std::calloc(2, sizeof(double))); }

Hidden::Hidden() : items(two_numbers()) {}
Hidden::~Hidden() { std::free(items); }

Stated::Stated() : items(two_numbers()) {}
Stated::~Stated() { std::free(items); }

Recorded::Recorded() : text(new char[2]{'a'}) {}
Recorded::~Recorded() { delete[] text; }
