// The operations that fuzzed programs are made of, each as code that can be both run and printed.
#pragma once

#include <span>

#include "fuzz/leaf.hpp"

namespace fuzz {

/// How a result's error follows from the operands'.
enum class Rounding : std::uint8_t {
  moves,  // the elements of `a`, which need not be exact
  exact,
  ring,  // sums and products of a few elements, which are exact while they have few digits
  sums,  // the same, of as many as an operand has
  rounds,
  solves,  // a system whose condition number is small
  snaps,   // to whole eighths, which is exact away from the ties
};

struct Parameters {
  int p = 0;  // an axis of `a`
  int q = 0;  // from -3 to 3
  int n = 1;  // from 1 to 5
  DType t = DType::float64;
  Edge e = Edge::zero;
};

/// A body of two arguments. It stands for `a` and `b` in other statements.
using Body = std::function<Var(const Var&, const Var&)>;

struct Operation {
  /// For one with a body: how the oracle takes it.
  enum Role : std::uint8_t { kPlain, kLoop, kTwoStates, kScan, kScanBackwards, kMap, kDerivative };

  Role role;
  Rounding rounding;
  int weight;
  std::string_view code;   // over a, b and c, the parameters, and the body f
  std::string_view numpy;  // the same in Python, or empty
  Var (*build)(const Var& a, const Var& b, const Var& c, const Parameters& parameters, const Body& f);

  /// How often each of a, b and c occurs in the code.
  std::vector<int> degrees() const;
  /// The code, with these for a, b and c.
  std::string spelled(const std::vector<std::string>& operands, const Parameters& parameters) const;
};

std::span<const Operation> operations();

inline std::string name_in_code(DType dtype) {
  return "DType::" + (dtype == DType::boolean ? "boolean" : to_string(dtype));
}

// These lead from a body's last value `a` back to a state like `b`.
const Operation& snapping();
const Operation& fitting(bool has_same_shape);

}  // namespace fuzz
