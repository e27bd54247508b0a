// NumPy's format for one array.
#pragma once

#include <array>

#include "runtime/io/files.hpp"
#include "symx/array.hpp"

namespace symx {

/// Row-major. It leaves unread whatever follows the array.
Array read_npy(Source& source);

/// An array as the bytes of a file. It shares the array's memory if it can.
class NpyImage {
 public:
  explicit NpyImage(const Array& array);
  std::array<std::span<const std::byte>, 2> pieces() const;

 private:
  std::string header_;
  Array elements_;
};

}  // namespace symx
