// The user's batching: vmap, and vectorize as a plain function over it.
#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "graph/transforms/batch.hpp"
#include "symx/control.hpp"
#include "symx/ops/create.hpp"

namespace symx {
namespace {

/// The names of an array's last axes. A name that is a number fixes the extent.
using Core = std::vector<std::string>;

/// Reads "(m,n),(n,p)->(m,p)".
class CoreSignature {
 public:
  explicit CoreSignature(std::string_view text) : text_(text), rest_(text) {
    inputs = read_cores();
    expect("->");
    outputs = read_cores();
    if (skip_spaces(); !rest_.empty()) refuse("the end");
  }

  std::vector<Core> inputs;
  std::vector<Core> outputs;

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    reject<ValueError>("the signature '{}' needs {} at character {}. It is written like '(m,n),(n)->(m)'.",
                       text_, wanted, text_.size() - rest_.size() + 1);
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\n"))); }
  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  void expect(std::string_view token) {
    if (!accept(token)) refuse(fmt::format("'{}'", token));
  }

  std::string read_name() {
    skip_spaces();
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const auto is_letter = [&](char c) {
      return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    };
    std::string name(rest_.begin(), std::find_if_not(rest_.begin(), rest_.end(), is_letter));
    const bool is_number = std::all_of(name.begin(), name.end(), is_digit) && name.size() <= 16;
    if (name.empty() || (is_digit(name[0]) && !is_number)) refuse("a name or an extent");
    rest_.remove_prefix(name.size());
    return name;
  }

  std::vector<Core> read_cores() {
    std::vector<Core> cores;
    do {
      expect("(");
      Core& core = cores.emplace_back();
      if (accept(")")) continue;
      do core.push_back(read_name());
      while (accept(","));
      expect(")");
    } while (accept(","));
    return cores;
  }

  std::string_view text_;
  std::string_view rest_;
};

/// The extents that a signature's names stand for.
class CoreExtents {
 public:
  /// The array, whose last axes the call checks against those of the same names.
  Var checked(Var array, const Core& core) {
    const int leading = array.rank() - static_cast<int>(core.size());
    Vars extents = extents_of(array);
    bool is_new = true;
    for (int axis = leading; axis < array.rank(); ++axis) {
      const std::string& name = core[axis - leading];
      if (std::isdigit(static_cast<unsigned char>(name[0])) != 0)
        known_.try_emplace(name, integer(std::stoll(name)));
      const auto [known, added] = known_.try_emplace(name, extents[axis]);
      is_new &= added;
      extents[axis] = known->second;
    }
    return is_new ? array : with_checked_shape(array, extents);
  }

 private:
  std::map<std::string, Var> known_;
};

/// An array with the axes of this one that come before its core.
Var outline(const Var& array, std::size_t core_rank) {
  Vars extents = extents_of(array);
  extents.resize(extents.size() - core_rank);
  return core_rank == 0 ? array : zeros(extents, DType::boolean);
}

}  // namespace

Vars vmap(const std::function<Vars(const Vars&)>& body, const Vars& arguments, Location location) {
  const OriginScope scope("vmap", location);
  if (arguments.empty()) reject<ValueError>("there is no argument to map over.");
  const Var count = common_length(arguments);
  const Scope lanes = new_scope();
  const Var index = make_parameter(lanes, integer(0));
  const Vars items = collect(arguments, [&](const Var& x) {
    return make_parameter(lanes, make_node(Row{}, {x, index}));
  });
  Vars results = [&] {
    const OpenBody open(index);
    return body(items);
  }();
  for (Var& result : results) result = as_strong(result);
  results = batch(guard_body(results, index, Lanes::yes), concatenated(Vars{index}, items),
                  concatenated(Vars{iota(count)}, arguments), count);
  for (Var& result : results) {
    OpenBody::refuse_escaped(result);
    if (arguments.size() == 1) continue;
    // Referring to the count has the call check the lengths.
    Vars extents = extents_of(result);
    extents[0] = count;
    result = make_broadcast(result, extents);
  }
  return results;
}

Vars vectorize(const std::function<Vars(const Vars&)>& body, const Vars& arguments,
               std::string_view signature, Location location) {
  const OriginScope scope("vectorize", location);
  if (arguments.empty()) reject<ValueError>("there is no argument to apply the body to.");
  const std::optional<CoreSignature> cores =
      signature.empty() ? std::nullopt : std::optional(CoreSignature(signature));
  if (cores && cores->inputs.size() != arguments.size())
    reject<TypeError>("the signature '{}' has {} inputs, but there are {} arguments.", signature,
                      cores->inputs.size(), arguments.size());

  // An argument with no axes but its core is the same for every element, so the body captures it.
  CoreExtents extents;
  Vars whole = arguments;
  std::vector<std::size_t> mapped;
  std::optional<Var> common;
  const auto core_rank = [&](std::size_t i) { return cores ? cores->inputs[i].size() : 0; };
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if (std::cmp_less(whole[i].rank(), core_rank(i))) {
      reject<TypeError>("{} has rank {}, but the signature '{}' gives it {} axes.", describe(whole[i]),
                        whole[i].rank(), signature, core_rank(i));
    }
    if (cores) whole[i] = extents.checked(whole[i], cores->inputs[i]);
    if (std::cmp_equal(whole[i].rank(), core_rank(i))) continue;
    mapped.push_back(i);
    const Var own = outline(whole[i], core_rank(i));
    common = common ? broadcast_with(*common, own) : own;
  }
  const Vars leading = common ? extents_of(*common) : Vars();
  const Vars flat = collect(mapped, [&](std::size_t i) {
    const Vars own = extents_of(whole[i]);
    const auto core = std::span(own).last(core_rank(i));
    const Var spread = mapped.size() == 1 ? whole[i] : make_broadcast(whole[i], concatenated(leading, core));
    return leading.size() == 1 ? spread : reshape(spread, concatenated(Vars{common->size()}, core));
  });

  const Origin origin = OriginScope::current();
  const auto apply = [&](const Vars& items) {
    Vars given = whole;
    for (std::size_t k = 0; k < mapped.size(); ++k) given[mapped[k]] = items[k];
    Vars results = body(given);
    const OriginScope of_vectorize(origin);
    if (cores && cores->outputs.size() != results.size())
      reject<TypeError>("the signature '{}' has {} outputs, but the body returns {}.", signature,
                        cores->outputs.size(), results.size());
    for (std::size_t i = 0; cores && i < results.size(); ++i) {
      if (!std::cmp_equal(results[i].rank(), cores->outputs[i].size())) {
        reject<TypeError>("result {} of the body has rank {}, but the signature '{}' gives it {} axes.", i,
                          results[i].rank(), signature, cores->outputs[i].size());
      }
      results[i] = extents.checked(results[i], cores->outputs[i]);
    }
    return results;
  };
  if (mapped.empty()) {
    const OriginScope own_lines{Origin{}};
    return apply({});
  }
  return collect(vmap(apply, flat), [&](const Var& result) {
    const Vars own = extents_of(result);
    return leading.size() == 1 ? result : reshape(result, concatenated(leading, std::span(own).subspan(1)));
  });
}

}  // namespace symx
