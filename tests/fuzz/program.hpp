// A fuzzed program: a list of statements, which can be built, printed and edited.
#pragma once

#include "fuzz/operations.hpp"

namespace fuzz {

struct Statement {
  enum Source : std::uint8_t { kInput, kFixedInput, kResidentInput, kShared, kConstant, kDraw };

  const Operation* operation = nullptr;  // null for a leaf
  std::vector<int> operands{};
  Parameters parameters{};
  /// The statement that the operation's body computes, with its arguments in the places of the first two
  /// operands.
  int body = -1;
  Leaf leaf{};
  Source source = kInput;

  std::vector<int> inputs() const;
};

struct Program {
  enum Way : std::uint8_t { kCall, kIntoColumns, kSaved };

  std::vector<Statement> statements;
  std::vector<int> outputs{};
  std::vector<std::pair<int, int>> updates{};  // a shared leaf and its next value
  std::string flags{};
  Way way = kCall;
  /// Other than 0, it chooses a small machine to plan for, on which small arrays get the schedules of large
  /// ones.
  unsigned machine = 0;

  /// The outputs, then the updates' values.
  std::vector<int> results() const;
  /// Those that the roots need, in order.
  std::vector<int> needed_by(const std::vector<int>& roots) const;
  /// Those that a statement's body computes anew.
  std::vector<int> body_of(const Statement& statement) const;
  /// The Var of a statement that is no leaf, from those of the earlier ones.
  Var build(const Statement& statement, const Vars& earlier) const;
};

/// For a leaf that is drawn inside the graph.
Var draw(const RandomStream& stream, const Leaf& leaf);

/// A C++ program that exits with 1 if the compiled function and the interpreter disagree.
std::string to_cpp(const Program& program);

}  // namespace fuzz
