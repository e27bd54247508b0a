// The edges of a kernel's domain.
#include "codegen/kernel/edges.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kWidestEdge = 32;
constexpr std::int64_t kEndless = std::int64_t{1} << 60;

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// Simplifies for a box, and finds out how far beyond it the results hold.
class Straightener {
 public:
  Straightener(const Box& box, Box limits) : reach(std::move(limits)), box_(box) {}

  IndexExpr straighten(const IndexExpr& index) {
    if (index.is_linear()) return index;
    IndexExpr result(index.offset());
    for (const auto& [atom, coefficient] : index.terms()) result = result + straighten(atom) * coefficient;
    return result;
  }

  std::optional<bool> decide(const Expr& guard) {
    const IndexExpr position = straighten(guard.index);
    const std::int64_t extent = guard.extent.value();
    if (guard.extent.moves()) return std::nullopt;
    if (stays_in(position, {0, extent})) return true;
    if (stays_in(position, {-kEndless, 0}) || stays_in(position, {extent, kEndless})) return false;
    return std::nullopt;
  }

  Box reach;

 private:
  IndexExpr straighten(const IndexExpr::Atom& atom) {
    using Atom = IndexExpr::Atom;
    if (atom.kind == Atom::kAxis) return IndexExpr::axis(atom.axis, atom.size);
    IndexExpr inside = straighten(*atom.dividend);
    const std::int64_t size = atom.size.value();
    const std::optional<Span> range = atom.size.moves() ? std::nullopt : range_of(inside, box_);
    if (atom.kind == Atom::kClamp) {
      if (range && stays_in(inside, {0, size})) return inside;
      if (range && stays_in(inside, {-kEndless, 1})) return {};
      return range && stays_in(inside, {size - 1, kEndless}) ? IndexExpr(atom.size - 1)
                                                             : inside.clamped(atom.size);
    }
    const std::int64_t turns = range ? floor_div(range->first, size) : 0;
    if (range && stays_in(inside, {turns * size, (turns + 1) * size})) {
      if (atom.kind == Atom::kQuotient) return Size(turns);
      // A small shift is written as a number, so that neighbours are seen to read the same elements.
      const std::int64_t shift = inside.offset().value() - turns * size;
      return inside - (std::abs(shift) <= kWidestEdge ? inside.offset() - shift : atom.size * turns);
    }
    return atom.kind == Atom::kQuotient ? inside / atom.size : inside % atom.size;
  }

  bool stays_in(const IndexExpr& index, Span values) {
    const std::optional<Span> range = range_of(index, box_);
    if (!range || range->first < values.first || range->end > values.end) return false;
    for (const auto& [atom, coefficient] : index.terms()) {
      const std::int64_t step = std::abs(coefficient.value());
      std::int64_t before = (range->first - values.first) / step;
      std::int64_t after = (values.end - range->end) / step;
      if (coefficient.value() < 0) std::swap(before, after);
      Span& own = reach[atom.axis];
      own = {std::max(own.first, box_[atom.axis].first - before),
             std::min(own.end, box_[atom.axis].end + after)};
    }
    return true;
  }

  const Box& box_;
};

}  // namespace

Box whole_box(const Domain& domain) {
  return collect(domain.extents, [](const Size& extent) { return Span{0, extent.value()}; });
}

Box interior_of(const Kernel& kernel) {
  const Box whole = whole_box(kernel.domain);
  const Box core = collect(whole, [](const Span& span) {
    const std::int64_t edge = span.end > kTinyExtent ? std::min(kWidestEdge, span.end / 4) : 0;
    return Span{edge, span.end - edge};
  });
  Straightener straightener(core, whole);
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::kInside) straightener.decide(expr);
    if (expr.kind == Expr::kLoad) straightener.straighten(expr.index);
  }
  return straightener.reach;
}

IndexExpr straightened(const IndexExpr& index, const Box& box) {
  return Straightener(box, box).straighten(index);
}

Expr with_guard_decided(Expr expr, const Box& box) {
  const std::optional<bool> holds =
      expr.kind == Expr::kInside ? Straightener(box, box).decide(expr) : std::nullopt;
  if (holds) return {.kind = Expr::kLiteral, .dtype = DType::boolean, .value = Scalar(*holds)};
  return expr;
}

std::optional<Span> range_of(const IndexExpr& index, const Box& box) {
  if (!index.is_linear() || index.terms().size() > 1 || index.offset().moves()) return std::nullopt;
  const std::int64_t offset = index.offset().value();
  if (index.terms().empty()) return Span{offset, offset + 1};
  const auto& [atom, coefficient] = index.terms()[0];
  if (coefficient.moves() || coefficient.is(0)) return std::nullopt;
  const std::int64_t start = offset + coefficient.value() * box[atom.axis].first;
  const std::int64_t last = offset + coefficient.value() * (box[atom.axis].end - 1);
  return Span{std::min(start, last), std::max(start, last) + 1};
}

}  // namespace symx
