// Collects indented lines of generated code.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

namespace symx {

class Writer {
 public:
  template <class... A>
  void line(fmt::format_string<A...> text, A&&... arguments) {
    text_.append(2 * depth_, ' ').append(fmt::format(text, std::forward<A>(arguments)...)).push_back('\n');
  }
  void indent() { ++depth_; }
  void outdent() { --depth_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_ = 1;  // inside a function
};

}  // namespace symx
