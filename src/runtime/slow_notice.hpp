// Tells a user at a terminal why the program seems to hang.
#pragma once

#include <thread>

#include "graph/ir/node.hpp"

namespace symx {

/// Says on standard error that the function is being compiled, if it lives for more than a few seconds.
class SlowNotice {
 public:
  explicit SlowNotice(const Origin& function);

 private:
  std::jthread watcher_;
};

}  // namespace symx
