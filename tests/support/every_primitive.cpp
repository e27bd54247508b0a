// A function that uses every primitive, scalar operation and routine.
#include "support/every_primitive.hpp"

#include "graph/ops/build.hpp"

namespace tests {
namespace {

using sx::Op;
using sx::slice;
using sx::Vars;

void triple(const std::vector<Array>& inputs, const std::vector<Array>& results) {
  for (std::int64_t i = 0; i < inputs[0].size(); ++i)
    results[0].data<double>()[i] = 3 * inputs[0].data<double>()[i];
}

class Builder {
 public:
  sx::Function build() {
    add_scalar_operations();
    add_layouts();
    add_reductions();
    add_routines();
    add_control();
    add_users_code();
    const sx::RandomStream random(7);
    const sx::Shared state = sx::shared(Doubles{1, 2, 3}, "state");
    add("draws", state + random.normal({3}) + random.gamma(2.5, {3}) + random.integers(0, n_, {3}));
    return sx::function({x_, a_, n_}, outputs_,
                        {.updates = {{state, state / 2 + random.uniform({3})}}, .flags = "bounds=check"});
  }

 private:
  void add(const std::string& name, const Var& value) {
    outputs_.push_back(reshape(value, {-1}).named(name));
  }

  Var operand_for(const sx::ScalarOp& op, int k) const {
    if (op.op == Op::where && k == 0) return x_ > 0.5;
    if (op.op == Op::polygamma && k == 0) return ones_like(x_);
    if (op.op == Op::acosh) return x_ + 1;
    if (op.op == Op::logical_not) return x_ > 0.5;
    if (op.op == Op::real || op.op == Op::imag) return complex(x_, 1 - x_);
    if (op.op == Op::philox_low || op.op == Op::philox_high || op.op == Op::fraction ||
        !op.accepts(DType::float64))
      return cast(10 * x_ + k, DType::uint64);
    return k % 2 == 0 ? x_ : flip(x_, 0);
  }

  void add_scalar_operations() {
    for (int number = 0; number < static_cast<int>(Op::cast); ++number) {
      const sx::ScalarOp& op = sx::info(static_cast<Op>(number));
      if (op.op == Op::formula) continue;
      Vars operands;
      for (int k = 0; k < op.arity(); ++k) operands.push_back(operand_for(op, k));
      add("map " + std::string(op.name), sx::make_map(op.op, operands));
    }
    for (const DType dtype : kDTypes)
      add("as " + to_string(dtype), sx::constant(small_integers(dtype, {2})) + cast(x_(0) + 1, dtype));
  }

  void add_layouts() {
    const Var indices = sx::constant(Longs{4, -1, 0, 4});
    add("slices",
        sx::concatenate({x_(slice(n_, sx::none, -2)), a_(n_), a_.T()(1), broadcast_to(x_(0), {n_})}));
    for (const sx::Edge edge : {sx::Edge::zero, sx::Edge::nearest, sx::Edge::reflect, sx::Edge::wrap})
      add("pad " + std::to_string(static_cast<int>(edge)), pad(x_, {{1, 2}}, edge));
    add("gather", x_(indices) + diagonal(a_)(slice(0, 4)));
    add("scatters", x_.at(indices)
                        .set(x_(slice(0, 4)))
                        .at(indices)
                        .add(1)
                        .at(slice(1, 3))
                        .min(0.25)
                        .at(indices)
                        .max(1.5));
    add("search", searchsorted(sort(x_), a_) + searchsorted(sort(x_), x_, sx::Side::right));
  }

  void add_reductions() {
    add("reductions",
        sum(a_, 0) + prod(a_, 1) + max(a_, sx::Axes(0)) + min(a_) + argmax(a_, 1) + argmin(a_, 0));
    add("running", cumsum(x_) + grad(sum(cumprod(x_)), x_));
    add("normalized", softmax(a_) + log_softmax(a_, 0) + logsumexp(a_, 1));
    add("sum_to", grad(sum(sin(a_ * x_)), x_));
    const Var cut = custom_jvp(x_ * x_, {x_}, [](const Var& /*result*/, const Vars& t) { return 3 * t[0]; });
    add("markers", stop_gradient(cut) + sx::jvp({cut}, {x_}, {x_})[0]);
  }

  void add_routines() {
    const Var positive = matmul(a_, a_.T()) + sx::eye(a_.shape(0));
    add("solves",
        inv(positive) + solve(positive, a_) + det(positive) + solve_triangular(cholesky(positive), a_, true));
    add("adjoint solves", grad(sum(solve(positive, x_)), x_));
    add("factors", abs(qr(a_).r) + eigh(positive).values + svd(a_).s);
    add("transforms", ifft(2 * fft(x_)) + irfft(3 * rfft(x_), x_.shape(0)));
    add("convolve", convolve(x_, x_(slice(0, 2)), sx::Overlap::valid));
    add("einsum", sx::einsum("ij,jk,k->i", {a_, a_, x_}));
  }

  void add_control() {
    const auto step = [](const Vars& s, const Vars& row) {
      return sx::Step{{sin(s[0]) + row[0]}, {sum(s[0])}};
    };
    const sx::Step scanned = sx::scan({x_}, {a_}, step, sx::Direction::reverse);
    add("scan", scanned.outputs[0] + grad(sum(scanned.state[0]), x_));
    const auto grow = [](const Vars& v) {
      return sx::while_loop(
          v, [](const Vars& s) { return s[0] < 3; }, [](const Vars& s) { return Vars{1.5 * s[0]}; });
    };
    add("lanes", grad(sum(sx::vectorize(grow, {x_})[0]), x_));
    add("repeat", sx::repeat(n_, {x_}, [](const Vars& s, const Var& i) { return Vars{s[0] + s[0](i)}; })[0]);
    add("ifelse", ifelse(sum(x_) > 0, x_, -x_));
  }

  void add_users_code() {
    const sx::CustomScalar cube({.name = "cube",
                                 .parameters = {"v"},
                                 .expression = "twice(v) * v * v / 2",
                                 .preamble = "template <class U> U twice(U u) { return u + u; }"});
    add("custom scalar", cube(x_));
    const sx::CustomOp op{.name = "triple",
                          .results = {{DType::float64, {x_.shape(0)}}},
                          .host = triple,
                          .cuda = {.source = "__global__ void triple(const double* x, double* y, int n) {\n"
                                             "  if (threadIdx.x < n) y[threadIdx.x] = 3 * x[threadIdx.x];\n}",
                                   .kernel = "triple",
                                   .grid = {1},
                                   .block = {32},
                                   .numbers = {x_.shape(0)}}};
    add("custom op", custom_op(op, {x_})[0]);
  }

  Var x_ = sx::vector<double>("x");
  Var a_ = sx::input(DType::float64, {sx::dynamic, 5}, "a");
  Var n_ = sx::scalar<std::int64_t>("n");
  Vars outputs_;
};

}  // namespace

sx::Function every_primitive() { return Builder().build(); }

std::vector<Array> every_primitives_arguments() {
  Doubles entries(25);
  for (int k = 0; k < 25; ++k) entries[k] = std::sin(k * k + 1.0);
  return {Doubles{0.31, 0.92, 0.13, 0.74, 0.55}, Array(entries, {5, 5}), 3};
}

sx::LoadOptions every_primitives_options() {
  return {.trust_code = true, .host_functions = {{"triple", triple}}};
}

}  // namespace tests
