// The user's own code as operations of a graph. It must be a pure function of its inputs: it may run once for
// several uses, or again for a gradient, and does not run if nothing needs its results.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "symx/var.hpp"

namespace symx {

namespace detail {
struct ScalarCode;
}

/// An operation on whole arrays, as applied to particular inputs. Its extents, and the Vars in `cuda`, follow
/// from shapes and scalar inputs.
struct CustomOp {
  struct Result {
    DType dtype;
    Vars shape;
  };
  /// The kernel takes a pointer to each input, one to each result, and then the numbers.
  struct Cuda {
    std::string source;
    std::string kernel;
    Vars grid;
    Vars block;
    Vars numbers{};
    Var shared_bytes = 0;
  };
  /// `seeds` are the inputs' tangents, or the results' cotangents. It returns those of the others.
  using Rule = std::function<Vars(const Vars& inputs, const Vars& results, const Vars& seeds)>;

  std::string name;
  std::vector<Result> results;
  /// Fills the results. All the arrays are row-major, on the host, and valid only until it returns. On a GPU
  /// without `cuda`, they are copied both ways.
  std::function<void(const std::vector<Array>& inputs, const std::vector<Array>& results)> host{};
  Cuda cuda{};
  /// Either serves for both modes if it is written in symx's own operations. They run when a derivative is
  /// built, so they may apply this operation again, and must use no Vars but their arguments.
  Rule jvp{};
  Rule vjp{};
};

SYMX_API Vars custom_op(const CustomOp& op, const Vars& inputs,
                        detail::Location location = detail::Location::here());

/// An operation on single elements, which broadcasts and fuses as the built-in ones do.
class SYMX_API CustomScalar {
 public:
  struct Definition {
    std::string name;
    std::vector<std::string> parameters;
    /// In C++, over the parameters and the functions of <math.h>. `T` is the type that the operands promote
    /// to, which is also the result's. It may be evaluated for elements that `where` or `ifelse` then drops.
    std::string expression;
    /// The derivative with respect to each operand. It runs when a derivative is built.
    std::function<Vars(const Vars& operands, const Var& result)> partials{};
    /// Functions and constants for the expression.
    std::string preamble{};
    /// Otherwise integers become float64.
    bool takes_integers = false;
  };

  explicit CustomScalar(Definition definition);
  CustomScalar(const CustomScalar&) = default;
  CustomScalar& operator=(const CustomScalar&) = default;
  ~CustomScalar() = default;

  template <std::convertible_to<Var>... A>
  Var operator()(In first, const A&... rest) const {
    return apply({first.var(), Var(rest)...}, first.location());
  }
  Var apply(const Vars& operands, detail::Location location = detail::Location::here()) const;

 private:
  std::shared_ptr<const detail::ScalarCode> code_;
};

}  // namespace symx
