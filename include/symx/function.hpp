// Compiled graphs, and calling them.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "symx/array.hpp"
#include "symx/export.hpp"
#include "symx/shared.hpp"
#include "symx/var.hpp"

namespace symx {

struct Options {
  // The initialisers keep -Wextra quiet about `{.updates = ...}`.
  std::vector<std::pair<Shared, Var>> updates{};  // all read the old values, then commit together
  std::vector<std::pair<Var, Var>> givens{};      // substitutions made before compiling
  std::string flags{};                            // win over Flags and SYMX_FLAGS
};

/// A call's results. When there is exactly one, it converts to that Array.
class SYMX_API Outputs {
 public:
  Outputs() = default;
  explicit Outputs(std::vector<Array> arrays) : arrays_(std::move(arrays)) {}

  std::size_t count() const { return arrays_.size(); }
  const Array& operator[](std::size_t position) const&;
  Array operator[](std::size_t position) const&& { return (*this)[position]; }
  operator Array() const { return only(); }
  /// The one result. A TypeError if there are more, or none.
  const Array& only() const;

  template <Element T>
  std::vector<T> to_vector() const {
    return only().to_vector<T>();
  }
  template <Element T>
  T item() const {
    return only().item<T>();
  }

 private:
  std::vector<Array> arrays_;
};
SYMX_API std::ostream& operator<<(std::ostream& stream, const Outputs& outputs);

/// A number, an Array, Outputs, or a contiguous range (vector, span, array), which is read in place.
template <class T>
concept Argument = Element<T> || detail::OneOf<T, Array, Outputs> ||
                   Element<typename decltype(std::span(std::declval<const T&>()))::value_type>;

namespace detail {
class Callable;

/// One argument, for the length of the call: an Array, a range or a number.
struct Passed {
  const Array* array = nullptr;
  const void* data = nullptr;
  DType dtype = DType::float64;
  std::ptrdiff_t length = -1;  // of a range
};

template <Argument T>
Passed pass(const T& argument) {
  if constexpr (std::same_as<T, Array>) {
    return {.array = &argument};
  } else if constexpr (std::same_as<T, Outputs>) {
    return {.array = &argument.only()};
  } else if constexpr (Element<T>) {
    return {.data = &argument, .dtype = dtype_of<T>};
  } else {
    const std::span range(argument);
    return {.data = range.data(),
            .dtype = dtype_of<typename decltype(range)::value_type>,
            .length = static_cast<std::ptrdiff_t>(range.size())};
  }
}

template <Argument... A>
std::array<Passed, sizeof...(A)> pass_all(const A&... arguments) {
  return {pass(arguments)...};
}
}  // namespace detail

/// Memory of the caller's that a result is written into. An Array must have the result's shape. A vector
/// must have its size, and is filled in row-major order.
struct Destination {
  Destination(const Array& array) : array_(array) {}
  template <Element T>
  Destination(std::vector<T>& values) : flat_(true) {
    if constexpr (std::same_as<T, bool>) {
      array_ = values;
      packed_ = &values;
    } else {
      array_ = Array::view(values.data(), {values.size()});
    }
  }

 private:
  friend class detail::Callable;
  Array array_;
  bool flat_ = false;
  std::vector<bool>* packed_ = nullptr;  // has no elements in memory, so is filled from `array_` afterwards
};

/// An input or an output of a function.
struct Port {
  std::string name;
  DType dtype;
  Shape shape;  // with `dynamic` for what only a call knows
};

/// A compiled graph. Copying it copies the handle. Calls may come from many threads.
class SYMX_API Function {
 public:
  /// A placeholder that cannot be called: assign the result of `function` to it.
  Function() = default;
  explicit Function(std::shared_ptr<const detail::Callable> callable) : callable_(std::move(callable)) {}

  template <Argument... A>
  Outputs operator()(const A&... arguments) const {
    return run(detail::pass_all(arguments...));
  }
  Outputs call(std::span<const Array> arguments) const;

  /// Writes the results into the caller's arrays, which may overlap the arguments.
  template <Argument... A>
  void into(std::initializer_list<Destination> destinations, const A&... arguments) const {
    run_into(std::span(destinations.begin(), destinations.size()), detail::pass_all(arguments...));
  }
  template <Argument... A>
  void into(std::span<const Array> destinations, const A&... arguments) const {
    run_into(std::vector<Destination>(destinations.begin(), destinations.end()),
             detail::pass_all(arguments...));
  }
  void call_into(std::span<const Array> destinations, std::span<const Array> arguments) const;

  /// Puts the kernels of such a call in the disk cache, and runs nothing. It needs neither the GPU nor the
  /// processor that the flags name.
  template <Argument... A>
  void compile(const A&... arguments) const {
    compile_for({}, detail::pass_all(arguments...));
  }
  /// The same for `call`, or with destinations for `call_into`.
  void compile_call(std::span<const Array> arguments, std::span<const Array> destinations = {}) const;

  /// The optimised graph, its kernels and its memory, for these arguments' shapes.
  template <Argument... A>
  std::string explain(const A&... arguments) const {
    return explain_for(detail::pass_all(arguments...));
  }
  /// The generated CUDA or C++. Like explain, it works for device=gpu on a machine with no GPU.
  template <Argument... A>
  std::string source(const A&... arguments) const {
    return source_for(detail::pass_all(arguments...));
  }
  /// The fused graph for Graphviz, with one cluster for each kernel or library call. It needs no GPU either.
  template <Argument... A>
  std::string to_dot(const A&... arguments) const {
    return dot_for(detail::pass_all(arguments...));
  }

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  /// For these arguments. It runs nothing.
  std::vector<Shape> output_shapes(std::span<const Array> arguments) const;
  /// Those that the function reads or updates.
  std::vector<Shared> shared_variables() const;

  /// The graph, the flags, the shared values and the random state, for load_function. It is atomic.
  void save(const std::filesystem::path& path) const;

 private:
  friend SYMX_API std::string to_string(const Function& function);

  const detail::Callable& callable() const;
  Outputs run(std::span<const detail::Passed> arguments) const;
  void run_into(std::span<const Destination> destinations, std::span<const detail::Passed> arguments) const;
  void compile_for(std::span<const Destination> destinations,
                   std::span<const detail::Passed> arguments) const;
  std::string explain_for(std::span<const detail::Passed> arguments) const;
  std::string dot_for(std::span<const detail::Passed> arguments) const;
  std::string source_for(std::span<const detail::Passed> arguments) const;

  std::shared_ptr<const detail::Callable> callable_;
};

/// The inputs, outputs, shared variables and flags, and the graph as it was written.
SYMX_API std::string to_string(const Function& function);

SYMX_API Function function(const Vars& inputs, In output, const Options& options = {});
SYMX_API Function function(const Vars& inputs, const Vars& outputs, const Options& options = {},
                           detail::Location location = detail::Location::here());
SYMX_API Function function(const Vars& inputs, std::initializer_list<Var> outputs,
                           const Options& options = {}, detail::Location location = detail::Location::here());

/// The value of a graph with no inputs.
SYMX_API Array eval(In output);
SYMX_API Outputs eval(std::initializer_list<Var> outputs,
                      detail::Location location = detail::Location::here());

}  // namespace symx
