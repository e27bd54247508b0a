// Every form of NumPy's indexing, with the elements that NumPy selects.
#pragma once

#include <string>
#include <vector>

#include "support/batch.hpp"

namespace tests {

struct IndexForm {
  /// NumPy's spelling.
  std::string text;
  Var read;
  sx::Selection selection;
  Shape shape;
  /// Row-major, in the indexed array.
  Longs positions;
};

/// The shape that the forms index.
inline Shape indexed_shape() { return {3, 4, 5, 6}; }

/// The index arrays become inputs of the batch.
std::vector<IndexForm> index_forms(const Var& x, Batch& batch);

}  // namespace tests
