// Turns the words of a command line into a function's arguments.
#pragma once

#include <string>
#include <symx/symx.hpp>
#include <vector>

namespace cli {

/// A mistake on the command line.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Arrays that have a shape and a layout, at made-up addresses that do not overlap.
class Outlines {
 public:
  explicit Outlines(bool column_major) : column_major_(column_major) {}
  symx::Array make(symx::DType dtype, const symx::Shape& shape);

 private:
  bool column_major_;
  std::int64_t next_address_ = 4096;
};

/// A word for each input: a .npy file, or a number for a scalar. Or one .npz file, with the inputs' names.
/// With `outlines`, a word may also be a shape such as 100x3, and every array but a scalar is an outline.
std::vector<symx::Array> read_arguments(const symx::Function& function, const std::vector<std::string>& words,
                                        Outlines* outlines = nullptr);

}  // namespace cli
