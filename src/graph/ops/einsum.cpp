// Reads einsum's equation, and does what concerns one operand alone.
#include <algorithm>
#include <map>

#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/linalg.hpp"

namespace symx {
namespace {

/// A letter is its own label. The axes of an ellipsis are numbered from the last, from 0.
using Labels = std::vector<int>;

class Equation {
 public:
  Equation(std::string_view text, const Vars& operands) : text_(text) {
    std::string terms(text);
    std::erase(terms, ' ');
    const std::size_t arrow = terms.find("->");
    const std::optional<std::string> result =
        arrow == std::string::npos ? std::nullopt : std::optional(terms.substr(arrow + 2));
    terms = terms.substr(0, arrow) + ",";
    if (const auto count = std::count(terms.begin(), terms.end(), ','); count != std::ssize(operands))
      refuse(fmt::format("it has {} terms, but there are {} operands", count, operands.size()));
    for (const Var& operand : operands) {
      inputs.push_back(read_input(terms.substr(0, terms.find(',')), operand));
      terms.erase(0, terms.find(',') + 1);
    }
    output = read(result ? *result : implied_result(), spread_rank_);
    for (const auto& [label, count] : counts_) {
      if (label < 'A' && !contains(output, label))
        refuse("the result needs the '...' that the operands have");
    }
    for (const int label : output) {
      if (!counts_.contains(label))
        refuse(fmt::format("no operand has the result's '{}'", static_cast<char>(label)));
      if (std::count(output.begin(), output.end(), label) > 1)
        refuse(fmt::format("the result has '{}' twice", static_cast<char>(label)));
    }
  }

  std::vector<Labels> inputs;
  Labels output;

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    reject<ValueError>("cannot use '{}': {}. An equation is written like 'ij,jk->ik'.", text_, reason);
  }

  Labels read(std::string_view term, int spread_rank) const {
    Labels labels;
    for (bool has_spread = false; !term.empty();) {
      const bool spreads = term.starts_with("...") && !std::exchange(has_spread, true);
      const char c = term[0];
      if (!spreads && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z'))
        refuse(fmt::format("'{}' is not made of letters and one '...'", term));
      for (int axis = spreads ? spread_rank : 0; axis-- > 0;) labels.push_back(axis);
      if (!spreads) labels.push_back(c);
      term.remove_prefix(spreads ? 3 : 1);
    }
    return labels;
  }

  Labels read_input(const std::string& term, const Var& operand) {
    const int spread_rank = operand.rank() - static_cast<int>(read(term, 0).size());
    Labels labels = read(term, std::max(spread_rank, 0));
    if (std::ssize(labels) != operand.rank())
      reject<TypeError>("'{}' does not fit {}, which has rank {}.", term, describe(operand), operand.rank());
    spread_rank_ = std::max(spread_rank_, spread_rank);
    for (const int label : labels) ++counts_[label];
    return labels;
  }

  std::string implied_result() const {
    std::string term = "...";
    for (const auto& [label, count] : counts_) {
      if (label >= 'A' && count == 1) term += static_cast<char>(label);
    }
    return term;
  }

  std::string_view text_;
  std::map<int, int> counts_;
  int spread_rank_ = 0;
};

void take_diagonals(Var& x, Labels& labels) {
  for (auto first = labels.begin(); first != labels.end();) {
    const int label = *first;
    const auto second = std::find(first + 1, labels.end(), label);
    if (second == labels.end()) {
      ++first;
      continue;
    }
    const std::array axes{static_cast<int>(first - labels.begin()),
                          static_cast<int>(second - labels.begin())};
    const std::string complaint =
        fmt::format("must have one extent along the axes that are labelled '{}'.", static_cast<char>(label));
    x = diagonal(with_extent(x, axes[0], x.shape(axes[1]), complaint), 0, axes[0], axes[1]);
    labels.erase(second);
    labels.erase(labels.begin() + axes[0]);
    labels.push_back(label);
    first = labels.begin();
  }
}

}  // namespace

Var make_einsum(const Vars& arrays, std::vector<Labels> labels) {
  RoutineSpec spec{RoutineSpec::kEinsum};
  std::map<int, Var> extents;
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    const int rank = spec.ranks.emplace_back(static_cast<int>(labels[k].size()));
    for (int axis = 0; axis < rank; ++axis) {
      const Var own = arrays[k].shape(axis - rank);
      const auto [known, is_new] = extents.try_emplace(labels[k][axis], own);
      if (!is_new) known->second = where(known->second == 1, own, known->second);
    }
  }
  const Vars core = collect(labels.back(), [&](int label) { return extents.at(label); });
  spec.labels = std::move(labels);
  return make_routine(std::move(spec), arrays, {{arrays[0].dtype(), core}})[0];
}

Var einsum(std::string_view equation, const Vars& operands, Location location) {
  const OriginScope scope("einsum", location);
  Equation read(equation, operands);
  std::vector<Labels>& labels = read.inputs;
  labels.push_back(read.output);
  const DType dtype = common_dtype(operands);
  Vars arrays = collect(operands, [&](const Var& x) { return convert_to(x, dtype); });
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    take_diagonals(arrays[k], labels[k]);
    const auto is_its_own = [&](int label) {
      return std::count_if(labels.begin(), labels.end(),
                           [&](const Labels& each) { return contains(each, label); }) == 1;
    };
    Labels kept;
    Shape summed;
    for (std::int64_t axis = 0; axis < std::ssize(labels[k]); ++axis)
      is_its_own(labels[k][axis]) ? summed.push_back(axis) : kept.push_back(labels[k][axis]);
    if (!summed.empty()) arrays[k] = cast(sum(arrays[k], summed), dtype);
    labels[k] = kept;
  }
  if (arrays.size() > 1) return make_einsum(arrays, labels);
  const auto axis_of = [&](int label) {
    return std::find(labels[0].begin(), labels[0].end(), label) - labels[0].begin();
  };
  return make_node(Permute{collect(read.output, axis_of)}, arrays);
}

}  // namespace symx
