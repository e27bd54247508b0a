// Lowers an einsum to matrix products, in the order that takes the fewest multiplications.
#include <bit>
#include <bitset>
#include <cmath>
#include <map>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/routines/lower.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/linalg.hpp"

namespace symx {
namespace {

/// The search for the best order takes 3^n steps. Beyond this many terms, the cheapest pairs go first.
constexpr std::size_t kMostSearched = 10;
/// The batch axes have the labels from here on.
constexpr int kFirstBatchLabel = 128;

using Labels = std::vector<int>;
using LabelSet = std::bitset<kFirstBatchLabel + 32>;

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const int label : labels) set.set(label);
  return set;
}

/// It has no axis of extent 1.
struct Term {
  Var array;
  Labels labels;

  Labels labels_in(const LabelSet& set) const {
    Labels found = labels;
    std::erase_if(found, [&](int label) { return !set[label]; });
    return found;
  }

  Shape axes_of(const Labels& wanted) const {
    return collect(wanted, [&](int label) {
      const auto found = std::find(labels.begin(), labels.end(), label);
      return found == labels.end() ? Permute::kNewAxis : found - labels.begin();
    });
  }

  Var arranged(const Labels& order) const { return make_node(Permute{axes_of(order)}, {array}); }
  Vars extents_of(const Labels& wanted) const {
    return collect(axes_of(wanted), [&](std::int64_t axis) { return array.shape(static_cast<int>(axis)); });
  }

  Term summed_to(const LabelSet& kept) const {
    const Shape gone = axes_of(labels_in(~kept));
    return gone.empty() ? *this : Term{cast(sum(array, gone), array.dtype()), labels_in(kept)};
  }
};

Term contract(const Term& left, const Term& right, const LabelSet& kept) {
  const LabelSet both = set_of(left.labels) & set_of(right.labels);
  const Term a = left.summed_to(kept | both);
  const Term b = right.summed_to(kept | both);
  const Labels batch = a.labels_in(both & kept);
  const Labels inner = a.labels_in(both & ~kept);
  const Labels rows = a.labels_in(~both);
  const Labels columns = b.labels_in(~both);
  const Labels labels = concatenated(batch, rows, columns);
  if (inner.empty()) return {a.arranged(labels) * b.arranged(labels), labels};
  const auto as_matrices = [&](const Term& term, const Labels& first, const Labels& second) {
    const Vars core{product_of(term.extents_of(first)), product_of(term.extents_of(second))};
    return reshape(term.arranged(concatenated(batch, first, second)),
                   concatenated(term.extents_of(batch), core));
  };
  const Var product = matmul(as_matrices(a, rows, inner), as_matrices(b, inner, columns));
  return {reshape(product, concatenated(a.extents_of(batch), a.extents_of(rows), b.extents_of(columns))),
          labels};
}

class Contraction {
 public:
  explicit Contraction(const Lowering& lowering) {
    const RoutineView& routine = lowering.routine;
    const auto with_batch = [&](const Labels& core, int rank) {
      Labels labels;
      for (int axis = rank - static_cast<int>(core.size()); axis-- > 0;)
        labels.push_back(kFirstBatchLabel + axis);
      return concatenated(labels, core);
    };
    output_ = with_batch(routine.spec.labels.back(), static_cast<int>(lowering.result_shape.size()));
    for (std::size_t k = 0; k < routine.arrays.size(); ++k) {
      const Term whole{routine.arrays[k], with_batch(routine.spec.labels[k], routine.arrays[k].rank())};
      Labels kept;
      for (std::size_t axis = 0; axis < whole.labels.size(); ++axis) {
        if (lowering.shapes[k][axis] > 1)
          extents_[kept.emplace_back(whole.labels[axis])] = lowering.shapes[k][axis];
      }
      terms_.push_back({whole.arranged(kept), kept});
    }
  }

  Var run() {
    while (terms_.size() > kMostSearched) contract_cheapest_pair();
    return in_best_order().summed_to(set_of(output_)).arranged(output_);
  }

 private:
  double size_of(const LabelSet& labels) const {
    double size = 1;
    for (const auto& [label, extent] : extents_) size *= labels[label] ? static_cast<double>(extent) : 1;
    return size;
  }

  /// The labels that outlive the product of the terms for which `is_taken` holds.
  template <class F>
  LabelSet labels_after(F is_taken) const {
    LabelSet inside;
    LabelSet outside = set_of(output_);
    for (std::size_t k = 0; k < terms_.size(); ++k)
      (is_taken(k) ? inside : outside) |= set_of(terms_[k].labels);
    return inside & outside;
  }

  void contract_cheapest_pair() {
    std::tuple<bool, double, std::size_t, std::size_t> best{true, HUGE_VAL, 0, 1};
    for (std::size_t j = 1; j < terms_.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const LabelSet a = set_of(terms_[i].labels);
        const LabelSet b = set_of(terms_[j].labels);
        best = std::min(best, {(a & b).none(), size_of(a | b), i, j});
      }
    }
    const std::size_t i = std::get<2>(best);
    const std::size_t j = std::get<3>(best);
    terms_[i] = contract(terms_[i], terms_[j], labels_after([&](std::size_t k) { return k == i || k == j; }));
    terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(j));
  }

  /// For a subset of the terms.
  struct Way {
    LabelSet labels;
    double cost = 0;
    unsigned half = 0;  // none if there is one term
  };

  Term in_best_order() const {
    std::vector<Way> ways(std::size_t{1} << terms_.size());
    for (unsigned subset = 1; subset < ways.size(); ++subset) {
      Way& way = ways[subset];
      way.labels = labels_after([&](std::size_t k) { return (subset >> k & 1) != 0; });
      for (unsigned half = (subset - 1) & subset; half > 0; half = (half - 1) & subset) {
        const Way& other = ways[subset ^ half];
        const double cost = ways[half].cost + other.cost + size_of(ways[half].labels | other.labels);
        if (half < (subset ^ half) && (way.half == 0 || cost < way.cost)) way = {way.labels, cost, half};
      }
    }
    return follow(ways, ways.size() - 1);
  }

  Term follow(const std::vector<Way>& ways, unsigned subset) const {
    const Way& way = ways[subset];
    if (way.half == 0) return terms_[std::countr_zero(subset)];
    // The term whose own labels come first in the result gives the rows, which may spare a transpose.
    const LabelSet& half = ways[way.half].labels;
    const LabelSet own = half ^ ways[subset ^ way.half].labels;
    const auto first = std::find_if(output_.begin(), output_.end(), [&](int label) { return own[label]; });
    const unsigned left = first == output_.end() || half[*first] ? way.half : subset ^ way.half;
    return contract(follow(ways, left), follow(ways, subset ^ left), way.labels);
  }

  std::vector<Term> terms_;
  Labels output_;
  std::map<int, std::int64_t> extents_;
};

}  // namespace

Var lower_einsum(const Lowering& lowering) { return Contraction(lowering).run(); }

}  // namespace symx
