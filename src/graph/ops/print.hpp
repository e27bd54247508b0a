// What lies behind debug_print.
//
// It is a host operation on the value, whether to print it, and the indices of the open bodies. Its result is
// `true`, and the value passes a Require of that, which keeps it from the optimiser.
#pragma once

#include <unordered_set>

#include "graph/ir/node.hpp"
#include "graph/ir/user_code.hpp"

namespace symx {

UserOp make_print_op(std::string label);

inline bool is_print(const Node& node) {
  return node.is(RoutineSpec::kUserOp) && node.as<Routine>()->spec->op->label;
}

/// The lines that one call has printed. A gradient may compute a step again, which must not print it again.
class PrintLog {
 public:
  enum class Voice : bool { aloud, silent };
  /// It serves this thread while it lives. One inside a silent one is silent.
  explicit PrintLog(Voice voice = Voice::aloud);
  PrintLog(const PrintLog&) = delete;
  PrintLog& operator=(const PrintLog&) = delete;
  ~PrintLog();

  /// `source` tells prints apart.
  static void print(const void* source, const std::string& line);

 private:
  PrintLog* outer_;
  bool is_silent_;
  std::unordered_set<std::size_t> hashes_;
};

}  // namespace symx
