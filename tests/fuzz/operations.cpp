// The table of operations.
#include "fuzz/operations.hpp"

#include <cctype>

namespace fuzz {
namespace {

// The code is in parentheses, for the sake of its commas.
#define OPERATION(role, rounding, weight, code, numpy)                                                  \
  Operation {                                                                                           \
    Operation::role, Rounding::rounding, weight, #code, numpy,                                          \
        []([[maybe_unused]] const Var& a, [[maybe_unused]] const Var& b, [[maybe_unused]] const Var& c, \
           const Parameters& given, [[maybe_unused]] const Body& f) -> Var {                            \
          [[maybe_unused]] const int p = given.p, q = given.q, n = given.n;                             \
          [[maybe_unused]] const DType t = given.t;                                                     \
          [[maybe_unused]] const Edge e = given.e;                                                      \
          return code;                                                                                  \
        }                                                                                               \
  }
#define PLAIN(rounding, weight, code, numpy) OPERATION(kPlain, rounding, weight, code, numpy)
#define WITH_BODY(role, weight, code) OPERATION(role, exact, weight, code, "")

// clang-format off
const Operation kOperations[] = {
    // Arithmetic
    PLAIN(ring, 8, (a + b), "a + b"),
    PLAIN(ring, 5, (a - b), "a - b"),
    PLAIN(ring, 8, (a * b), "a * b"),
    PLAIN(ring, 3, (a * b + c), "a * b + c"),
    PLAIN(ring, 1, (-a), "-a"),
    PLAIN(ring, 3, (q * a + n), "q * a + n"),
    PLAIN(ring, 1, (a * 0.5), "a * 0.5"),
    PLAIN(ring, 1, (a - a * b), "a - a * b"),
    PLAIN(ring, 1, (a * conj(a)), "a * conj(a)"),
    PLAIN(ring, 1, (complex(a, b)), ""),
    PLAIN(ring, 1, (square(clip(a, -n, n))), ""),
    PLAIN(exact, 1, (a < b), "a < b"),
    PLAIN(exact, 1, (a <= b), "a <= b"),
    PLAIN(exact, 1, (a == b), "a == b"),
    PLAIN(exact, 1, (a != b), "a != b"),
    PLAIN(exact, 1, (a > q), "a > q"),
    PLAIN(exact, 1, (a >= b), "a >= b"),
    PLAIN(exact, 1, (a & b), "a & b"),
    PLAIN(exact, 1, (a | b), "a | b"),
    PLAIN(exact, 1, (a ^ b), "a ^ b"),
    PLAIN(exact, 1, (~a), "~a"),
    PLAIN(exact, 1, (a << n), "a << n"),
    PLAIN(exact, 1, (a >> b), "a >> b"),
    PLAIN(exact, 1, (a % n), "a % n"),
    PLAIN(exact, 1, (a % b), "a % b"),
    PLAIN(exact, 1, (!a), "logical_not(a)"),
    PLAIN(exact, 1, (a && b), "logical_and(a, b)"),
    PLAIN(exact, 1, (a || b), "logical_or(a, b)"),
    PLAIN(exact, 1, (floor_divide(a, b)), "floor_divide(a, b)"),
    PLAIN(exact, 2, (maximum(a, b)), "maximum(a, b)"),
    PLAIN(exact, 2, (minimum(a, b)), "minimum(a, b)"),
    PLAIN(exact, 1, (fmax(a, b)), "fmax(a, b)"),
    PLAIN(exact, 1, (fmin(a, b)), "fmin(a, b)"),
    PLAIN(exact, 1, (fmod(a, b)), "fmod(a, b)"),
    PLAIN(exact, 1, (real(a)), "real(a)"),
    PLAIN(exact, 1, (imag(a)), "imag(a)"),
    PLAIN(exact, 1, (conj(a)), "conj(a)"),
    PLAIN(exact, 1, (isnan(a)), "isnan(a)"),
    PLAIN(exact, 1, (isinf(a)), "isinf(a)"),
    PLAIN(exact, 1, (isfinite(a)), "isfinite(a)"),
    PLAIN(exact, 1, (abs(real(a))), "abs(real(a))"),
    PLAIN(exact, 1, (sign(real(a))), "sign(real(a))"),
    PLAIN(exact, 1, (floor(a / 2)), "floor(a / 2)"),
    PLAIN(exact, 1, (ceil(a / 2)), "ceil(a / 2)"),
    PLAIN(exact, 1, (trunc(a / 2)), "trunc(a / 2)"),
    PLAIN(exact, 1, (rint(a / 2)), "rint(a / 2)"),
    PLAIN(exact, 1, (round(a / 2)), "where(a % 2 == 1, trunc(a / 2 + sign(a) / 2), rint(a / 2))"),
    PLAIN(exact, 1, (copysign(a * 1.0, b + 0.25)), "copysign(a * 1.0, b + 0.25)"),
    PLAIN(exact, 1, (relu(a)), ""),
    PLAIN(exact, 1, (clip(a, b, c)), "clip(a, b, c)"),
    PLAIN(exact, 6, (cast(a, t)), "saturated(a, t)"),
    PLAIN(exact, 3, (fmod(a, 7)), "fmod(a, 7)"),
    PLAIN(exact, 4, (where(a > q, b, c)), "where(a > q, b, c)"),
    PLAIN(exact, 3, (ifelse(any_of(c > n), a, b)), ""),
    PLAIN(moves, 1, (ifelse(a.size() > 9, a, flip(a, p))), "a if a.size > 9 else flip(a, p)"),
    PLAIN(moves, 1, (stop_gradient(a)), "a"),
    PLAIN(exact, 1, (assert_that(a, (a == a) | isnan(a))), "a"),
    PLAIN(exact, 2, (ifelse(all_of(b > q), assert_that(a, min(b) > q), flip(flip(a, p), p))), ""),
    PLAIN(exact, 2, (ifelse(all_of(abs(cast(b, DType::int8) / 1) < a.shape(0)), sum(a(cast(b, DType::int8)) > 0), -1)), ""),
    PLAIN(ring, 1, (custom_jvp(a * 2, {a}, [](const Var&, const Vars& d) { return d[0] * 2; })), ""),
    PLAIN(snaps, 4, (rint(8 * a)), "rint(8 * a)"),

    // Elementary functions
    PLAIN(rounds, 1, (exp(a)), "exp(a)"),
    PLAIN(rounds, 1, (exp2(a)), "exp2(a)"),
    PLAIN(rounds, 1, (expm1(a)), "expm1(a)"),
    PLAIN(rounds, 1, (sin(a)), "sin(a)"),
    PLAIN(rounds, 1, (cos(a)), "cos(a)"),
    PLAIN(rounds, 1, (tan(a)), "tan(a)"),
    PLAIN(rounds, 1, (sinh(a)), "sinh(a)"),
    PLAIN(rounds, 1, (cosh(a)), "cosh(a)"),
    PLAIN(rounds, 1, (tanh(a)), "tanh(a)"),
    PLAIN(rounds, 1, (abs(a)), "abs(a)"),
    PLAIN(rounds, 1, (cbrt(a)), "cbrt(a)"),
    PLAIN(rounds, 1, (erf(a)), "special.erf(a)"),
    PLAIN(rounds, 1, (erfc(a)), "special.erfc(a)"),
    PLAIN(rounds, 1, (sigmoid(a)), "special.expit(a)"),
    PLAIN(rounds, 1, (sqrt(real(a) / 1)), "sqrt(real(a))"),
    PLAIN(rounds, 1, (log(real(a) / 1)), "log(real(a))"),
    PLAIN(rounds, 1, (log2(real(a) / 1)), "log2(real(a))"),
    PLAIN(rounds, 1, (log10(real(a) / 1)), "log10(real(a))"),
    PLAIN(rounds, 1, (log1p(real(a) / 1)), "log1p(real(a))"),
    PLAIN(rounds, 1, (atan(real(a) / 1)), "arctan(real(a))"),
    PLAIN(rounds, 1, (asinh(real(a) / 1)), "arcsinh(real(a))"),
    PLAIN(rounds, 1, (acosh(real(a) / 1)), "arccosh(real(a))"),
    PLAIN(rounds, 1, (asin(real(a) / 8)), "arcsin(real(a) / 8)"),
    PLAIN(rounds, 1, (acos(real(a) / 8)), "arccos(real(a) / 8)"),
    PLAIN(rounds, 1, (atanh(real(a) / 8)), "arctanh(real(a) / 8)"),
    PLAIN(rounds, 1, (erfinv(real(a) / 8)), "special.erfinv(real(a) / 8)"),
    PLAIN(rounds, 1, (lgamma(a + 0.25)), "special.gammaln(a + 0.25)"),
    PLAIN(rounds, 1, (tgamma(a + 0.25)), "special.gamma(a + 0.25)"),
    PLAIN(rounds, 1, (digamma(a + 0.25)), "special.digamma(a + 0.25)"),
    PLAIN(rounds, 1, (rsqrt(abs(a) + 0.5)), "1 / sqrt(abs(a) + 0.5)"),
    PLAIN(rounds, 1, (softplus(a)), "logaddexp(a, 0)"),
    PLAIN(rounds, 3, (a / (abs(b) + 0.5)), "a / (abs(b) + 0.5)"),
    PLAIN(rounds, 1, (a / (b + 0.25)), "a / (b + 0.25)"),
    PLAIN(rounds, 1, (pow(a, n)), "a ** n"),
    PLAIN(rounds, 1, (pow(abs(a) + 0.5, b)), "(abs(a) + 0.5) ** b"),
    PLAIN(rounds, 1, (atan2(a, abs(b) + 0.5)), "arctan2(a, abs(b) + 0.5)"),
    PLAIN(rounds, 1, (hypot(a, b)), "hypot(a, b)"),
    PLAIN(rounds, 1, (logaddexp(a, b)), "logaddexp(a, b)"),
    PLAIN(rounds, 1, (log(1 + exp(real(a)))), "logaddexp(real(a), 0)"),
    PLAIN(rounds, 1, (1 / (1 + exp(-1.0 * real(a)))), "special.expit(real(a))"),

    // Reductions and running totals
    PLAIN(sums, 2, (sum(a)), "sum(a)"),
    PLAIN(sums, 5, (sum(a, p)), "sum(a, p)"),
    PLAIN(sums, 3, (a - sum(a, p, keepdims)), "a - sum(a, p, keepdims=True)"),
    PLAIN(sums, 3, (sum(a * b, p)), "sum(a * b, p)"),
    PLAIN(sums, 1, (sum(a, {0, -1}, keepdims)), "sum(a, (0, -1), keepdims=True)"),
    PLAIN(sums, 3, (cumsum(a, p)), "cumsum(a, p)"),
    PLAIN(sums, 1, (trapz(a, 2.0, p)), "trapezoid(a, dx=2.0, axis=p)"),
    PLAIN(ring, 1, (diff(a, 1, p)), "diff(a, 1, p)"),
    PLAIN(exact, 1, (prod(sign(real(a)), p)), "prod(sign(real(a)), p)"),
    PLAIN(exact, 1, (cumprod(where(a == q, -1, 1) * sign(real(a)), p)), "cumprod(where(a == q, -1, 1) * sign(real(a)), p)"),
    PLAIN(exact, 1, (max(a)), "max(a)"),
    PLAIN(exact, 2, (max(a, {p})), "max(a, p)"),
    PLAIN(exact, 2, (a == min(a, {p}, keepdims)), "a == min(a, p, keepdims=True)"),
    PLAIN(exact, 2, (argmax(a, p)), "argmax(a, p)"),
    PLAIN(exact, 1, (argmin(a)), "argmin(a)"),
    PLAIN(exact, 1, (any_of(a, p)), "any(a, p)"),
    PLAIN(exact, 1, (all_of(a, p)), "all(a, p)"),
    PLAIN(rounds, 2, (mean(a, p)), "mean(a, p)"),
    PLAIN(rounds, 1, (variance(a, p)), "var(a, p)"),
    PLAIN(rounds, 1, (vector_norm(a, p)), "linalg.vector_norm(a, axis=p)"),
    PLAIN(rounds, 2, (softmax(a, p)), "special.softmax(a, p)"),
    PLAIN(rounds, 1, (log_softmax(a, p)), "special.log_softmax(a, p)"),
    PLAIN(rounds, 1, (logsumexp(a, p)), "special.logsumexp(a, p)"),

    // Views and joins
    PLAIN(moves, 4, (a.T()), "a.T"),
    PLAIN(moves, 2, (transpose(a, {1, 2, 0})), "transpose(a, (1, 2, 0))"),
    PLAIN(moves, 2, (transpose(a, {0, 2, 1})), "transpose(a, (0, 2, 1))"),
    PLAIN(moves, 2, (flatten(a)), "ravel(a)"),
    PLAIN(moves, 2, (reshape(a, {n, -1})), "reshape(a, (n, -1))"),
    PLAIN(moves, 2, (reshape(a, {-1, a.shape(0)})), "reshape(a, (-1, len(a)))"),
    PLAIN(moves, 2, (reshape(a, {a.shape(0), -1, n})), "reshape(a, (len(a), -1, n))"),
    PLAIN(moves, 2, (expand_dims(a, p)), "expand_dims(a, p)"),
    PLAIN(moves, 1, (squeeze(a, p)), "squeeze(a, p)"),
    PLAIN(moves, 2, (flip(a, p)), "flip(a, p)"),
    PLAIN(moves, 3, (roll(a, q, p)), "roll(a, q, p)"),
    PLAIN(moves, 1, (tile(a, {n, 1})), "tile(a, (n, 1))"),
    PLAIN(moves, 2, (pad(a, n, e)), "pad(a, n, e)"),
    PLAIN(moves, 1, (a(q)), "a[q]"),
    PLAIN(moves, 2, (a(ellipsis, q)), "a[..., q]"),
    PLAIN(moves, 2, (a(slice(q, none))), "a[q:]"),
    PLAIN(moves, 2, (a(ellipsis, slice(none, q, n))), "a[..., :q:n]"),
    PLAIN(moves, 1, (a(slice(none, none, -n))), "a[::-n]"),
    PLAIN(moves, 1, (a(slice(1, -1), newaxis, slice(q, none, -1))), "a[1:-1, None, q::-1]"),
    PLAIN(moves, 1, (diagonal(a, q)), "diagonal(a, q)"),
    PLAIN(moves, 1, (tril(a, q)), "tril(a, q)"),
    PLAIN(moves, 1, (triu(a, q)), "triu(a, q)"),
    PLAIN(moves, 1, (diag(a, q)), "diag(a, q)"),
    PLAIN(moves, 1, (broadcast_to(a, {n, a.shape(-1)})), "broadcast_to(a, (n, a.shape[-1]))"),
    PLAIN(moves, 2, (a(slice(cast(b, DType::int64), none))), ""),
    PLAIN(moves, 1, (roll(a, cast(b, DType::int64), p)), ""),
    PLAIN(exact, 3, (concatenate({a, b}, p)), "concatenate([a, b], p)"),
    PLAIN(exact, 2, (stack({a, b, a}, p)), "stack([a, b, a], p)"),
    PLAIN(ring, 1, (a + arange(a.shape(-1))), "a + arange(a.shape[-1])"),
    PLAIN(ring, 1, (a * eye(a.shape(-1), t)), "a * eye(a.shape[-1], dtype=t)"),
    PLAIN(exact, 1, (one_hot(a, n, t)), "(a[..., None] == arange(n)).astype(t)"),

    // Stencils
    PLAIN(ring, 4, (a + roll(a, q, p) - roll(a, -1, 0)), "a + roll(a, q, p) - roll(a, -1, 0)"),
    PLAIN(ring, 4, (pad(a, 1, e)(slice(2, none), slice(1, -1)) - pad(a, 1, e)(slice(1, -1), slice(none, -2))), "pad(a, 1, e)[2:, 1:-1] - pad(a, 1, e)[1:-1, :-2]"),
    PLAIN(ring, 3, (a.at(slice(1, -1)).set(a(slice(2, none)) + a(slice(none, -2)))), "changed(a, s_[1:-1], a[2:] + a[:-2])"),

    // Indexing by data
    PLAIN(moves, 3, (take(a, cast(b, DType::int64) % a.shape(p), p)), "take(a, saturated(b, int64) % a.shape[p], p)"),
    PLAIN(moves, 2, (take_along_axis(a, cast(b, DType::int64) % a.shape(p) - a.shape(p), p)), "take_along_axis(a, saturated(b, int64) % a.shape[p] - a.shape[p], p)"),
    PLAIN(moves, 2, (a(cast(b, DType::int64) % a.shape(0), ellipsis, cast(c, DType::int64) % a.shape(-1))), "a[saturated(b, int64) % len(a), ..., saturated(c, int64) % a.shape[-1]]"),
    PLAIN(exact, 2, (a.at(cast(b, DType::int64) % a.shape(0)).set(cast(c, a.dtype()))), "changed(a, saturated(b, int64) % len(a), saturated(c, a.dtype), None)"),
    PLAIN(sums, 2, (a.at(cast(b, DType::int64) % a.shape(0)).add(cast(c, a.dtype()))), "changed(a, saturated(b, int64) % len(a), saturated(c, a.dtype), add)"),
    PLAIN(exact, 1, (a.at(cast(b, DType::int64) % a.shape(0)).min(cast(c, a.dtype()))), "changed(a, saturated(b, int64) % len(a), saturated(c, a.dtype), minimum)"),
    PLAIN(exact, 1, (a.at(cast(b, DType::int64) % a.shape(0)).max(cast(c, a.dtype()))), "changed(a, saturated(b, int64) % len(a), saturated(c, a.dtype), maximum)"),
    PLAIN(exact, 2, (a.at(ellipsis, slice(q, none, n)).set(cast(b, a.dtype()))), "changed(a, s_[..., q::n], saturated(b, a.dtype))"),
    PLAIN(ring, 2, (a.at(q).add(cast(b, a.dtype()))), "changed(a, q, saturated(b, a.dtype), add)"),
    PLAIN(exact, 1, (a.at(a > q).set(cast(n, a.dtype()))), "changed(a, a > q, n)"),
    PLAIN(sums, 1, (segment_sum(a, cast(b, DType::int64) % n, n)), ""),
    PLAIN(ring, 2, (a - take_along_axis(a, argmax(a, p, keepdims), p)), "a - take_along_axis(a, argmax(a, p, keepdims=True), p)"),
    PLAIN(ring, 2, (b + flatten(a)(min(cast(b, DType::int64) % a.size(), {-1}, keepdims))), "b + ravel(a)[min(saturated(b, int64) % a.size, -1, keepdims=True)]"),
    PLAIN(exact, 2, (sort(a, p)), "sort(a, p)"),
    PLAIN(exact, 2, (argsort(a, p)), "argsort(a, p, kind='stable')"),
    PLAIN(exact, 1, (searchsorted(sort(flatten(a)), b, Side::right)), "searchsorted(sort(ravel(a)), b, 'right')"),
    PLAIN(exact, 1, (searchsorted(sort(flatten(a)), b)), "searchsorted(sort(ravel(a)), b)"),
    PLAIN(rounds, 1, (interp(a + 0.25, arange(b.size()), flatten(b))), "interp(a + 0.25, arange(b.size), ravel(b))"),

    // Products, transforms and solvers
    PLAIN(sums, 8, (matmul(a, b)), "a @ b"),
    PLAIN(sums, 2, (matmul(a, a.T())), "a @ a.T"),
    PLAIN(sums, 3, (q * matmul(a, b) + c), "q * (a @ b) + c"),
    PLAIN(sums, 2, (matmul(b.T(), a)), "b.T @ a"),
    PLAIN(ring, 1, (outer(a, b)), "a[..., :, None] * b[..., None, :]"),
    PLAIN(sums, 2, (einsum("...ij,...kj->...ki", {a, b})), "einsum('...ij,...kj->...ki', a, b)"),
    PLAIN(sums, 2, (einsum("ij,jk,k->i", {a, b, c})), "einsum('ij,jk,k->i', a, b, c)"),
    PLAIN(sums, 1, (trace(a)), "linalg.trace(a)"),
    PLAIN(rounds, 1, (fft(a, p)), "fft.fft(a, axis=p)"),
    PLAIN(rounds, 1, (ifft2(a)), "fft.ifft2(a)"),
    PLAIN(rounds, 1, (rfft(a, p)), "fft.rfft(a, axis=p)"),
    PLAIN(rounds, 1, (irfft(a, n + 2, p)), "fft.irfft(a, n + 2, p)"),
    PLAIN(rounds, 1, (convolve(a / 1, b, Overlap::full)), "signal.convolve(a, b, 'full', 'direct')"),
    PLAIN(rounds, 1, (convolve(a / 1, b, Overlap::same)), "signal.convolve(a, b, 'same', 'direct')"),
    PLAIN(rounds, 1, (convolve(a / 1, b, Overlap::valid)), "signal.convolve(a, b, 'valid', 'direct')"),
    PLAIN(solves, 2, (solve(dominant(a), b)), "linalg.solve(dominant(a), b)"),
    PLAIN(solves, 1, (inv(dominant(a))), "linalg.inv(dominant(a))"),
    PLAIN(solves, 1, (slogdet(dominant(a)).logabs), "linalg.slogdet(dominant(a))[1]"),
    PLAIN(solves, 1, (det(dominant(a))), "linalg.det(dominant(a))"),
    PLAIN(solves, 1, (solve_triangular(dominant(a), b, true)), "linalg.solve(tril(dominant(a)), b)"),
    PLAIN(solves, 1, (cholesky(dominant(a))), "linalg.cholesky(dominant(a))"),
    PLAIN(solves, 1, (eigh(dominant(a)).values), "linalg.eigvalsh(dominant(a))"),
    PLAIN(solves, 1, (abs(qr(dominant(a)).r)), "abs(linalg.qr(dominant(a), 'r'))"),
    PLAIN(solves, 1, (svd(a).s), "linalg.svdvals(a)"),

    // Loops, batching and derivatives
    WITH_BODY(kLoop, 5, (repeat(n, {a}, [&](const Vars& s, const Var&) { return Vars{f(s[0], b)}; })[0])),
    WITH_BODY(kLoop, 2, (repeat(max(cast(b == b, DType::int64) * 0) + n, {a}, [&](const Vars& s, const Var&) { return Vars{f(s[0], b)}; })[0])),
    WITH_BODY(kLoop, 3, (while_loop({a, 0}, [&](const Vars& s) { return s[1] < n; }, [&](const Vars& s) { return Vars{f(s[0], b), s[1] + 1}; })[0])),
    WITH_BODY(kLoop, 1, (scan_n(n, {a}, [&](const Vars& s, const Var&) { return Step{{f(s[0], b)}, {f(s[0], b)}}; }).outputs[0](-1))),
    WITH_BODY(kTwoStates, 3, (repeat(n, {a, b}, [&](const Vars& s, const Var&) { return Vars{f(s[0], s[1]), s[0]}; })[0])),
    WITH_BODY(kScan, 3, (scan({a}, {c}, [&](const Vars& s, const Vars& x) { return Step{{f(s[0], x[0])}, s}; }).outputs[0])),
    WITH_BODY(kScanBackwards, 2, (scan({a}, {c}, [&](const Vars& s, const Vars& x) { return Step{{f(s[0], x[0])}, s}; }, Direction::reverse).outputs[0])),
    WITH_BODY(kMap, 7, (vmap([&](const Vars& x) { return Vars{f(x[0], b)}; }, {c})[0])),
    WITH_BODY(kDerivative, 7, (grad(sum(real(f(a, stop_gradient(b)))), a))),
    WITH_BODY(kDerivative, 4, (grad(sum(square(real(f(a, stop_gradient(b))))), a))),
    WITH_BODY(kDerivative, 3, (jvp({f(a, stop_gradient(b))}, {a}, {a + 1})[0])),
    WITH_BODY(kDerivative, 1, (jacobian(f(a, stop_gradient(b)), a))),
    WITH_BODY(kDerivative, 1, (grad(sum(square(real(grad(sum(square(real(f(a, stop_gradient(b))))), a)))), a))),
};
// clang-format on

/// The text, with each name and each other character replaced by what `replace` gives for it. Strings are
/// left alone.
std::string replace_words(std::string_view text,
                          const std::function<std::string(const std::string&)>& replace) {
  const auto is_letter = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
  };
  std::string result;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = text[start] == '"' ? text.find('"', start + 1) + 1 : start + 1;
    while (end < text.size() && is_letter(text[start]) && is_letter(text[end]) && text[end] != '.') ++end;
    result += replace(std::string(text.substr(start, end - start)));
  }
  return result;
}

bool is_operand(const std::string& word) { return word == "a" || word == "b" || word == "c"; }

}  // namespace

std::vector<int> Operation::degrees() const {
  std::vector<int> counts;
  replace_words(code, [&](const std::string& word) {
    if (!is_operand(word)) return word;
    counts.resize(std::max<std::size_t>(counts.size(), word[0] - 'a' + 1));
    ++counts[word[0] - 'a'];
    return word;
  });
  return counts;
}

std::string Operation::spelled(const std::vector<std::string>& operands, const Parameters& parameters) const {
  const std::array edges{"zero", "nearest", "reflect", "wrap"};
  const std::map<std::string, std::string> values{
      {"p", std::to_string(parameters.p)},
      {"q", std::to_string(parameters.q)},
      {"n", std::to_string(parameters.n)},
      {"t", name_in_code(parameters.t)},
      {"e", std::string("Edge::") + edges.at(static_cast<int>(parameters.e))}};
  return replace_words(code.substr(1, code.size() - 2), [&](const std::string& word) {
    return is_operand(word) ? operands[word[0] - 'a'] : values.contains(word) ? values.at(word) : word;
  });
}

std::span<const Operation> operations() { return kOperations; }

const Operation& snapping() { return *std::ranges::find(kOperations, Rounding::snaps, &Operation::rounding); }

const Operation& fitting(bool has_same_shape) {
  static const std::array kWays{PLAIN(sums, 0, (b + sum(a)), ""),
                                PLAIN(exact, 0, (cast(fmod(real(a), 5), b.dtype())), "")};
  return kWays[has_same_shape ? 1 : 0];
}

}  // namespace fuzz
