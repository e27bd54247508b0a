// Throwing the user's errors, and checking our own invariants.
#pragma once

#include <fmt/core.h>

#include <concepts>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "symx/error.hpp"

namespace symx {

template <class E>
constexpr std::string_view error_name() {
  if constexpr (std::same_as<E, TypeError>) return "TypeError";
  if constexpr (std::same_as<E, ShapeError>) return "ShapeError";
  if constexpr (std::same_as<E, IndexError>) return "IndexError";
  if constexpr (std::same_as<E, ValueError>) return "ValueError";
  if constexpr (std::same_as<E, NumericError>) return "NumericError";
  if constexpr (std::same_as<E, DeviceError>) return "DeviceError";
  if constexpr (std::same_as<E, CompileError>) return "CompileError";
  if constexpr (std::same_as<E, IoError>) return "IoError";
  return "Error";
}

template <class E, class... A>
[[noreturn]] void fail(fmt::format_string<A...> text, A&&... arguments) {
  throw E(fmt::format("{}: {}", error_name<E>(), fmt::format(text, std::forward<A>(arguments)...)));
}

/// An error to be thrown later, if the code that has it turns out to run.
class Failure {
 public:
  template <class E>
  explicit Failure(const E& error)
      : throw_([](const std::string& text) { throw E(text); }), text_(error.what()) {}

  [[noreturn]] void raise(const std::string& more = {}) const {
    throw_(text_ + more);
    std::abort();
  }
  const std::string& text() const { return text_; }
  bool operator==(const Failure&) const = default;

 private:
  void (*throw_)(const std::string&);
  std::string text_;
};

/// For what no program can cause unless symx itself is wrong.
[[noreturn]] inline void internal_error(std::string_view what) {
  fail<Error>("a fault in symx itself: {}. Please report it; mode=reference may work meanwhile.", what);
}

inline void ensure(bool invariant, std::string_view what) {
  if (!invariant) internal_error(what);
}

}  // namespace symx
