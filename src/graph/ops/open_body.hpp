// The bodies of loops and vmaps that this thread is building.
#pragma once

#include "graph/ir/loop.hpp"

namespace symx {

/// While it lives, the user's code builds a body.
class OpenBody {
 public:
  /// `index` is the parameter for the step or the element.
  explicit OpenBody(Var index, bool is_rehearsal = false);
  OpenBody(const OpenBody&) = delete;
  OpenBody& operator=(const OpenBody&) = delete;
  ~OpenBody();

  /// Those of all the open bodies, the outermost first.
  static Vars indices();
  /// Whether what is being built will be thrown away.
  static bool in_rehearsal();
  /// A ValueError if the Var belongs to a body that is not open.
  static void refuse_escaped(const Var& var);

 private:
  const OpenBody* outer_;
  Var index_;
  bool is_rehearsal_;
  OriginScope own_lines_{Origin{}};  // the operations in a body answer for themselves
};

/// A ValueError if the Var belongs to any body.
void refuse_within_body(const Var& var);

}  // namespace symx
