// Reads a function, trusting nothing that the file says.
#include <nlohmann/json.hpp>
#include <set>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ops/print.hpp"
#include "graph/ops/random.hpp"
#include "graph/untrusted/untrusted.hpp"
#include "runtime/callable.hpp"
#include "runtime/custom_scalar.hpp"
#include "runtime/io/saved_schema.hpp"
#include "runtime/io/zip.hpp"
#include "symx/io.hpp"

namespace symx {
namespace {

using Json = nlohmann::json;

/// The file is sound, but the caller's options do not suit it.
struct Unsuited : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... A>
[[noreturn]] void damaged(fmt::format_string<A...> text, A&&... arguments) {
  throw Error(fmt::format(text, std::forward<A>(arguments)...));
}

/// Of the class that the text begins with.
template <class E, class... Others>
Failure failure_from(const std::string& text) {
  if (text.starts_with(error_name<E>())) return Failure(E(text));
  if constexpr (sizeof...(Others) > 0) return failure_from<Others...>(text);
  damaged("an error is of no known class");
}

enum class Purpose { call, describe };

class Reader {
 public:
  Reader(const ZipReader& archive, const LoadOptions& options, Purpose purpose)
      : archive_(archive), options_(options), purpose_(purpose) {}

  Function read(const Json& document) {
    for (const Json& origin : list(document.at("origins"))) origins_.push_back(read_origin(origin));
    for (const Json& routine : list(document.at("routines"))) routines_.push_back(read_routine(routine));
    for (const Json& node : list(document.at("nodes"))) add_node(node);
    for (const Shared& variable : options_.shared) {
      if (!replaced_.contains(variable.name()))
        throw Unsuited(fmt::format("it has no shared variable named '{}'", variable.name()));
    }

    const OriginScope scope(entry_of(origins_, document.at("origin")));
    Options options{.flags = get<std::string>(document.at("flags"))};
    if (const Settings own = with_flags({}, options.flags, "its flags");
        own != with_flags({}, portable_flags(options.flags), "its flags"))
      damaged("its flags name a program or a folder");
    for (const Json& update : list(document.at("updates"))) {
      const Var& variable = entry_of(nodes_, update.at("variable"));
      if (!node_of(variable).is_one_of<SharedValue>() || node_of(variable).is_stream())
        damaged("an update is not of a shared variable");
      if (const SharedCell& cell = cell_of(variable);
          cell.is_borrowed && !detail::ArrayAccess::state(cell.value).writable)
        throw Unsuited(
            fmt::format("it updates '{}', but the one given is a view of const data", variable.name()));
      options.updates.emplace_back(detail::VarAccess::as_shared(variable),
                                   entry_of(nodes_, update.at("value")));
    }
    Definition definition =
        define(vars_of(document.at("inputs")), vars_of(document.at("outputs")), options, {});
    for (const Var& result : definition.graph.results)
      demand(!node_of(result).is_one_of<Loop>(), "a loop stands for a value");
    definition.is_loaded = true;
    return Function(
        std::make_shared<detail::Callable>(std::move(definition), std::move(options.flags), options_.flags));
  }

 private:
  /// Fills an object's fields.
  struct Fields {
    template <class T>
    Fields& operator()(const char* key, T& member) {
      member = reader.get<T>(object.at(key));
      return *this;
    }
    Fields& operator()(const char* key, saved::Identity identity) {
      const auto [known, is_new] = reader.identities_.try_emplace(reader.get<std::size_t>(object.at(key)));
      if (is_new) known->second = new_scope();
      identity.number = known->second;
      return *this;
    }

    Reader& reader;
    const Json& object;
  };

  static const Json::array_t& list(const Json& json) { return json.get_ref<const Json::array_t&>(); }

  template <class T>
  T get(const Json& json) {
    if constexpr (std::is_enum_v<T>) {
      const auto name = get<std::string>(json);
      for (const auto& [value, spelling] : saved::spellings<T>()) {
        if (spelling == name) return value;
      }
      damaged("'{}' is not known", name.substr(0, 64));
    } else if constexpr (detail::OneOf<T, bool, std::string>) {
      return json.get<T>();
    } else if constexpr (std::integral<T>) {
      const bool fits = json.is_number_unsigned()
                            ? std::in_range<T>(json.get<std::uint64_t>())
                            : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
      if (!fits) damaged("a whole number is missing or out of range");
      return json.get<T>();
    } else if constexpr (std::same_as<T, std::optional<Op>>) {
      return json.is_null() ? T() : get<Op>(json);
    } else if constexpr (std::ranges::range<T>) {
      return collect(list(json), [&](const Json& item) { return get<typename T::value_type>(item); });
    } else {
      T value{};
      Fields field{*this, json};
      saved::fields(value, field);
      return value;
    }
  }

  template <class T>
  const T& entry_of(const std::vector<T>& table, const Json& number) {
    const auto position = get<std::size_t>(number);
    if (position >= table.size()) damaged("entry {} is used before it is defined", position);
    return table[position];
  }

  Vars vars_of(const Json& numbers) {
    return collect(list(numbers), [&](const Json& number) { return entry_of(nodes_, number); });
  }

  Origin read_origin(const Json& entry) {
    const auto lasting = [&](const char* key) {
      const auto text = get<std::string>(entry.at(key));
      return text.empty() ? nullptr : lasting_name(text);
    };
    return {lasting("operation"), {lasting("file"), get<int>(entry.at("line"))}};
  }

  void require_trust(const std::string& name) const {
    if (!options_.trust_code && purpose_ == Purpose::call)
      throw Unsuited(
          fmt::format("it carries source code for {}, which calls would run. If you trust the file, "
                      "load it with trust_code",
                      name));
  }

  UserOp read_user_op(const Json& code) {
    if (code.contains("label")) return make_print_op(get<std::string>(code.at("label")));
    auto op = get<UserOp>(code);
    if (!op.source.empty()) require_trust(op.name);
    if (const auto found = options_.host_functions.find(op.name); found != options_.host_functions.end())
      op.host = found->second;
    if (!op.host && op.source.empty() && purpose_ == Purpose::call)
      throw Unsuited(
          fmt::format("it calls the host function of {}. Give that in LoadOptions::host_functions", op.name));
    return op;
  }

  std::shared_ptr<const RoutineSpec> read_routine(const Json& entry) {
    auto spec = get<RoutineSpec>(entry);
    if (spec.kind == RoutineSpec::kUserOp) spec.op = std::make_shared<UserOp>(read_user_op(entry.at("code")));
    if (spec.kind == RoutineSpec::kUserScalar) {
      auto definition = get<CustomScalar::Definition>(entry.at("code"));
      require_trust(definition.name);
      spec.scalar = make_scalar_code(std::move(definition));
    }
    return std::make_shared<RoutineSpec>(std::move(spec));
  }

  /// No member serves twice, so a small file cannot fill the memory with copies of one.
  Array read_array(const Json& entry) {
    const auto name = get<std::string>(entry.at("array"));
    if (!arrays_read_.insert(name).second) damaged("'{}' is used twice", name);
    return archive_.read_array(name);
  }

  Var read_shared(const Json& entry, const std::string& name) {
    const auto cell = std::make_shared<SharedCell>();
    const Array& value = cell->value = read_array(entry);
    const auto given = std::ranges::find(options_.shared, name, &Shared::name);
    if (name.empty() || given == options_.shared.end())
      return make_node(SharedValue{cell, value.dtype(), value.rank()}).named(name);
    if (!replaced_.insert(name).second)
      throw Unsuited(fmt::format("it has several shared variables named '{}'", name));
    if (!node_of(*given).is_one_of<SharedValue>() || given->dtype() != value.dtype() ||
        given->rank() != value.rank())
      throw Unsuited(fmt::format("its shared variable '{}' is {} of rank {}, unlike the one given", name,
                                 to_string(value.dtype()), value.rank()));
    return *given;
  }

  template <std::size_t K = 0>
  Primitive read_by_schema(const std::string& op, const Json& entry) {
    if constexpr (K == std::variant_size_v<Primitive>) {
      damaged("the operation '{}' is not known", op.substr(0, 64));
    } else {
      using P = std::variant_alternative_t<K, Primitive>;
      if constexpr (!saved::kName<P>.empty()) {
        if (op == saved::kName<P>) return get<P>(entry);
      }
      return read_by_schema<K + 1>(op, entry);
    }
  }

  Primitive read_primitive(const std::string& op, const Json& entry) {
    if (op == "constant") return Constant{read_array(entry)};
    if (op == "routine")
      return Routine{entry_of(routines_, entry.at("routine")), get<std::size_t>(entry.at("entry"))};
    if (op == "literal") {
      const auto bits = get<std::vector<std::uint64_t>>(entry.at("bits"));
      if (bits.size() != 2) damaged("a number does not have two words");
      return Literal{Scalar::load(bits.data(), get<DType>(entry.at("dtype")))};
    }
    if (op != "require") return read_by_schema(op, entry);
    return Require{failure_from<TypeError, ShapeError, IndexError, ValueError, NumericError>(
                       get<std::string>(entry.at("error"))),
                   get<bool>(entry.at("of_matrices")), get<bool>(entry.at("tells_shape"))};
  }

  void add_node(const Json& entry) {
    const OriginScope scope(entry_of(origins_, entry.at("origin")));
    const auto op = get<std::string>(entry.at("op"));
    const std::string name = entry.contains("name") ? get<std::string>(entry.at("name")) : "";
    if (op == "shared")
      nodes_.push_back(read_shared(entry, name));
    else if (op == "stream")
      nodes_.push_back(
          make_stream_key({get<std::uint64_t>(entry.at("seed")), get<std::uint64_t>(entry.at("calls"))}));
    else
      nodes_.push_back(
          make_untrusted_node(read_primitive(op, entry), vars_of(entry.at("operands"))).named(name));
    if (node_of(nodes_.back()).is_one_of<Loop>()) limit_nesting(node_of(nodes_.back()));
  }

  void limit_nesting(const Node& node) {
    const LoopView loop(node);
    int inner = 0;
    for (const Var& var : nodes_within(loop.scope, loop.roots))
      inner = std::max(inner, nestings_[&node_of(var)]);
    if (inner >= kMostNesting) throw Unsuited(fmt::format("its loops nest more than {} deep", kMostNesting));
    nestings_[&node] = inner + 1;
  }

  const ZipReader& archive_;
  const LoadOptions& options_;
  Purpose purpose_;
  std::vector<Origin> origins_;
  std::vector<std::shared_ptr<const RoutineSpec>> routines_;
  Vars nodes_;
  NodeMap<int> nestings_;
  std::map<std::size_t, std::size_t> identities_;
  std::set<std::string> arrays_read_;
  std::set<std::string> replaced_;
};

void check_version(const Json& document) {
  if (document.at("format") != saved::kFormat) throw Unsuited("it is no saved function");
  const Json& version = document.at("version");
  if (!version.is_number_unsigned() || version == 0) damaged("it has no version");
  if (version > saved::kVersion)
    throw Unsuited(fmt::format("it is of format {}, and this release reads up to {}. Use a newer symx",
                               version.get<std::uint64_t>(), saved::kVersion));
}

Function load(const std::filesystem::path& path, const LoadOptions& options, Purpose purpose) {
  const ForkDelay delay;
  const ZipReader archive(path);
  const auto refuse = [&](std::string_view reason) {
    fail<IoError>("cannot load '{}': {}{}", path.string(), reason, reason.ends_with('.') ? "" : ".");
  };
  try {
    if (!archive.has(saved::kDocument))
      throw Unsuited("it is no saved function. For an archive of arrays, use load_npz");
    const Json document = Json::parse(archive.read_text(saved::kDocument));
    check_version(document);
    return Reader(archive, options, purpose).read(document);
  } catch (const IoError&) {
    throw;
  } catch (const DeviceError&) {
    throw;
  } catch (const Unsuited& error) {
    refuse(error.what());
  } catch (const Error& error) {
    refuse(fmt::format("it is damaged: {}", error.what()));
  } catch (const Json::exception& error) {
    refuse(fmt::format("it is damaged: {:.200}", error.what()));
  }
  return {};
}

}  // namespace

Function load_function(const std::filesystem::path& path, const LoadOptions& options) {
  with_flags(*current_settings(), options.flags, "LoadOptions::flags");
  return load(path, options, Purpose::call);
}

std::string describe_saved_function(const std::filesystem::path& path) {
  return to_string(load(path, {}, Purpose::describe));
}

}  // namespace symx
