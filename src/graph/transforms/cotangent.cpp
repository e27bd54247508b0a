// A cotangent while its terms are being gathered.
#include "graph/transforms/cotangent.hpp"

#include <algorithm>

#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

std::size_t common_length(const Path& a, const Path& b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
}

/// The value if the path is taken from that branch on.
Var if_taken(const Path& path, std::size_t first, Var value, const Var& otherwise) {
  for (std::size_t i = path.size(); i-- > first;)
    value = path[i].side ? make_choice(path[i].condition, value, otherwise)
                         : make_choice(path[i].condition, otherwise, value);
  return value;
}

}  // namespace

Path either(const Path& a, const Path& b) {
  const std::size_t shared = common_length(a, b);
  Path path(a.begin(), a.begin() + static_cast<std::ptrdiff_t>(shared));
  if (a.size() == shared || b.size() == shared) return path;
  if (a.size() == shared + 1 && b.size() == shared + 1 && same(a.back().condition, b.back().condition))
    return path;
  const Var yes = literal(Scalar(true));
  path.push_back({if_taken(a, shared, yes, if_taken(b, shared, yes, literal(Scalar(false)))), true});
  return path;
}

void Cotangent::add(const Var& term, const Path& path, bool masked) {
  masked_ |= masked;
  if (is_zero()) path_ = path;
  if (path == path_) {
    dense_ = dense_ ? *dense_ + term : term;
    return;
  }
  Cotangent other(like_);
  other.add(term, path, masked);
  const Path joint = either(path_, path);
  const Var own = *total_on(joint);
  dense_ = own + *other.total_on(joint);
  masked_ = true;
}

void Cotangent::add(Sparse term, const Path& path) {
  masked_ = true;
  if (is_zero()) path_ = path;
  if (path == path_) return sparse_.push_back(std::move(term));
  Cotangent other(like_);
  other.add(std::move(term), path);
  add(*other.total_on(path), path, true);
}

std::optional<Var> Cotangent::total_on(const Path& wider) {
  const auto zeros = [&](const Var& of) { return broadcast_like(cast(0, of.dtype()), like_); };
  for (const auto& [repeats, values, positions] : std::exchange(sparse_, {}))
    dense_ = make_scatter({Op::add, repeats}, dense_ ? *dense_ : zeros(values), values, positions);
  if (dense_ && path_ != wider) {
    dense_ = if_taken(path_, common_length(path_, wider), *dense_, zeros(*dense_));
    masked_ = true;
    path_ = wider;
  }
  return dense_;
}

}  // namespace symx
