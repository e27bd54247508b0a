// Var's members, and the leaves that graphs start from.
#include "symx/var.hpp"

#include <algorithm>

#include "core/array.hpp"
#include "graph/ir/node.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/layout.hpp"

namespace symx {

Var Var::from_number(const void* number, DType dtype) {
  return make_node(Literal{Scalar::from_number(number, dtype), true});
}

DType Var::dtype() const { return node_of(*this).dtype; }
int Var::rank() const { return static_cast<int>(node_of(*this).shape.size()); }
std::string Var::name() const { return node_of(*this).label(); }

Var Var::named(std::string name) const {
  node_of(*this).set_label(std::move(name));
  return *this;
}

Var Var::shape(int axis, const char* file, int line) const {
  const OriginScope scope("shape", Location{file, line});
  return make_node(Extent{normalize_axis(axis, *this)}, {*this});
}

Var Var::size() const {
  const OriginScope scope("size", Location{});
  Var count = literal(Scalar(std::int64_t{1}));
  for (const Var& extent : extents_of(*this)) count *= extent;
  return count;
}

Var Var::T() const {
  const OriginScope scope("transpose", Location{});
  return transpose(*this);
}

std::size_t detail::serial_of(const Var& var) { return node_of(var).serial; }
bool same(const Var& a, const Var& b) { return &node_of(a) == &node_of(b); }

Var input(DType dtype, const Shape& shape, std::string name) {
  const OriginScope scope("input", Location{});
  if (std::any_of(shape.begin(), shape.end(), [](std::int64_t extent) { return extent < dynamic; })) {
    reject<ValueError>("'{}' cannot have the shape {}: an extent is a count or `dynamic`.", name,
                       to_string(shape));
  }
  static_cast<void>(kind_of(dtype));  // rejects what is no DType
  return make_node(Input{dtype, shape}).named(std::move(name));
}

Var tensor(DType dtype, int rank, std::string name) {
  if (rank < 0 || rank > kMaxRank)
    fail<ValueError>("tensor: a rank is from 0 to {}, not {}.", kMaxRank, rank);
  return input(dtype, std::vector<std::int64_t>(rank, dynamic), std::move(name));
}

Var scalar(std::string name) { return tensor(or_float_x({}), 0, std::move(name)); }
Var vector(std::string name) { return tensor(or_float_x({}), 1, std::move(name)); }
Var matrix(std::string name) { return tensor(or_float_x({}), 2, std::move(name)); }

Var constant(const Array& value) {
  const Array on_host = value.to(Device::cpu());
  const View& view = view_of(on_host);
  if (view.shape.empty()) return literal(Scalar::load(view.data, view.dtype));
  return make_node(Constant{packed_copy(view, view.dtype)});
}

}  // namespace symx
