// Writes a function: its graph as the user wrote it, which every release can optimise in its own way.
#include <nlohmann/json.hpp>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "runtime/callable.hpp"
#include "runtime/io/saved_function.hpp"
#include "runtime/io/saved_schema.hpp"
#include "runtime/io/zip.hpp"

namespace symx {
namespace {

using Json = nlohmann::json;

class Writer {
 public:
  explicit Writer(const detail::Callable& callable) : definition_(callable.definition()) {
    const Graph& graph = definition_.graph;
    std::size_t position = definition_.input_count;
    for (detail::Callable::State& state : callable.snapshot())
      states_.try_emplace(&node_of(graph.variables[position++]), std::move(state));
    for (const Var& var : topological_order(concatenated(graph.variables, graph.results))) add(node_of(var));

    Json updates = Json::array();
    for (const int variable : definition_.updated) {
      const Var& value = graph.results[definition_.output_count + updates.size()];
      updates.push_back({{"variable", number_of(graph.variables[variable])}, {"value", number_of(value)}});
    }
    document_["format"] = saved::kFormat;
    document_["version"] = saved::kVersion;
    document_["flags"] = portable_flags(callable.flags());
    document_["inputs"] = numbers_of(std::span(graph.variables).first(definition_.input_count));
    document_["outputs"] = numbers_of(std::span(graph.results).first(definition_.output_count));
    document_["updates"] = std::move(updates);
    document_["origin"] = number_of(definition_.origin);
  }

  void write(const std::filesystem::path& path) const {
    // A label or a comment in another encoding is no reason to lose the work.
    write_zip(path, {{saved::kDocument, document_.dump(-1, ' ', false, Json::error_handler_t::replace)}},
              arrays_);
  }

 private:
  /// Collects an object's fields.
  struct Fields {
    template <class T>
    Fields& operator()(const char* key, const T& value) {
      object[key] = writer.encode(value);
      return *this;
    }

    Writer& writer;
    Json object = Json::object();
  };

  template <class T>
  Json object_of(T value) {
    Fields field{*this};
    saved::fields(value, field);
    return std::move(field.object);
  }

  template <class T>
  Json encode(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return std::ranges::find(saved::spellings<T>(), value, &std::pair<T, std::string>::first)->second;
    } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
      return value;
    } else if constexpr (std::same_as<T, saved::Identity>) {
      return identities_.try_emplace(value.number, identities_.size()).first->second;
    } else if constexpr (std::same_as<T, std::optional<Op>>) {
      return value ? encode(*value) : Json();
    } else if constexpr (std::ranges::range<T>) {
      return collect(value, [&](const auto& item) { return encode(item); });
    } else {
      return object_of(value);
    }
  }

  std::size_t number_of(const Var& var) const { return numbers_.at(&node_of(var)); }
  Json numbers_of(std::span<const Var> vars) const {
    return collect(vars, [&](const Var& var) { return number_of(var); });
  }

  std::size_t append(const char* table, Json entry) {
    Json& list = document_[table];
    list.push_back(std::move(entry));
    return list.size() - 1;
  }

  /// Only the name of the user's source file goes out, not its folder.
  std::size_t number_of(const Origin& origin) {
    const auto& [file, line] = origin.location;
    const auto [known, is_new] = origins_.try_emplace({origin.operation, file, line});
    if (!is_new) return known->second;
    const std::string name = file != nullptr ? std::filesystem::path(file).filename().string() : "";
    const char* operation = origin.operation != nullptr ? origin.operation : "";
    return known->second = append("origins", {{"operation", operation}, {"file", name}, {"line", line}});
  }

  std::size_t number_of(const RoutineSpec& spec) {
    const auto [known, is_new] = routines_.try_emplace(&spec);
    if (!is_new) return known->second;
    if (spec.collective)
      fail_at<ValueError>(definition_.origin,
                          "a function with collectives cannot be saved, since its ranks mean nothing in "
                          "another run. Save its shared variables' values.");
    Json entry = object_of(spec);
    if (spec.scalar) entry["code"] = object_of<CustomScalar::Definition>(*spec.scalar);
    if (spec.op) {
      if (spec.op->host && spec.op->name == "custom_op")
        fail_at<ValueError>(definition_.origin,
                            "a CustomOp with a host function needs a name to be saved under.");
      entry["code"] = object_of(*spec.op);
      if (spec.op->label) entry["code"]["label"] = *spec.op->label;
    }
    return known->second = append("routines", std::move(entry));
  }

  std::string store(const Array& array) {
    return arrays_.emplace(fmt::format("arrays/{}.npy", arrays_.size()), array).first->first;
  }

  template <class P>
  Json describe(const P& primitive, const Node& /*node*/) {
    Json entry = object_of(primitive);
    entry["op"] = saved::kName<P>;
    return entry;
  }
  /// Nothing can differentiate a loaded function, so of a rule there remain only the checks of its shapes.
  template <detail::OneOf<Tangent, Custom> P>
  Json describe(const P& /*marker*/, const Node& node) {
    return describe(Stabilized{}, node);
  }
  Json describe(const SharedValue& /*variable*/, const Node& node) {
    const auto& [value, stream] = states_.at(&node);
    if (stream) return {{"op", "stream"}, {"seed", stream->seed}, {"calls", stream->calls}};
    return {{"op", "shared"}, {"array", store(value)}};
  }
  Json describe(const Constant& constant, const Node& /*node*/) {
    return {{"op", "constant"}, {"array", store(constant.value)}};
  }
  Json describe(const Literal& number, const Node& node) {
    return {{"op", "literal"}, {"dtype", encode(node.dtype)}, {"bits", number.value.bits()}};
  }
  Json describe(const Routine& routine, const Node& /*node*/) {
    return {{"op", "routine"}, {"routine", number_of(*routine.spec)}, {"entry", routine.entry}};
  }
  static Json describe(const Require& check, const Node& /*node*/) {
    return {{"op", "require"},
            {"error", check.failure.text()},
            {"of_matrices", check.is_of_matrices},
            {"tells_shape", check.tells_shape}};
  }

  void add(const Node& node) {
    Json entry =
        std::visit([&](const auto& primitive) { return this->describe(primitive, node); }, node.primitive);
    if (node.is_one_of<Loop>()) {
      // The captures follow from the rest.
      const LoopView loop(node);
      entry["operands"] =
          numbers_of(concatenated(Vars{loop.count()}, loop.firsts, loop.parameters, loop.roots));
    } else {
      entry["operands"] = numbers_of(node.operands);
    }
    if (const std::string label = node.label(); !label.empty()) entry["name"] = label;
    entry["origin"] = number_of(node.origin);
    numbers_.try_emplace(&node, append("nodes", std::move(entry)));
  }

  const Definition& definition_;
  Json document_{{"origins", Json::array()}, {"routines", Json::array()}, {"nodes", Json::array()}};
  std::map<std::string, Array> arrays_;
  NodeMap<detail::Callable::State> states_;
  NodeMap<std::size_t> numbers_;
  std::map<std::size_t, std::size_t> identities_;
  std::map<std::tuple<const char*, const char*, int>, std::size_t> origins_;
  std::map<const RoutineSpec*, std::size_t> routines_;
};

}  // namespace

void save_function(const detail::Callable& callable, const std::filesystem::path& path) {
  Writer(callable).write(path);
}

}  // namespace symx
