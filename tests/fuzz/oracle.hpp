// Works a program's values out one statement at a time, with a bound on how far a sound compiler may be from
// each.
//
// Loops and vmaps are written out here, so their rules are checked too. Derivatives are the interpreter's.
#pragma once

#include "fuzz/program.hpp"

namespace fuzz {

struct Value {
  Array array;
  double error = 0;
  // Of the finite parts of its elements.
  double largest = 0;
  double grid = 1;  // a power of 2 that divides them all
  bool is_finite = true;
};

/// The statement is ill formed, too large, or has no predictable value.
struct Unsuitable {};

/// `earlier` has the values of the statements before it.
Value evaluate(const Program& program, const Statement& statement, const std::vector<Value>& earlier);
/// Those of the statements that the program needs.
std::vector<Value> evaluate(const Program& program);

/// Empty if the array is the value, within twice its error.
std::string find_difference(const Array& got, const Value& wanted);

}  // namespace fuzz
