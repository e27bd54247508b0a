// The CPU's schedule for maps and scatters.
#include <algorithm>
#include <numeric>

#include "codegen/cpu/joined_rows.hpp"
#include "codegen/cpu/sweep.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

constexpr int kLineBytes = 64;
constexpr std::int64_t kLongestJoinedRow = 20;  // in vectors. In longer rows, edges cost less than masks.

class MapEmitter final : public SweepPrinter {
 public:
  MapEmitter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target)
      : SweepPrinter(kernel, buffers, target), roots_(values_of(kernel.stores)) {
    bypasses_caches_ = outruns_caches(target);
    if (bypasses_caches_) number("bypass_pays", target.gains_by_bypass ? 1 : 0);
  }

  EmittedKernel emit() {
    hoist(roots_, domain_.all(), 0);
    if (order_.outer.size() > 1 && !kernel_.scatter)
      block("for (idx task = begin, rows; task < end; task += rows)", [&] { rows_of_map(); });
    else
      block("for (idx task = begin; task < end; ++task)", [&] { task_is_row() ? row_task() : strip_task(); });
    if (bypasses_caches_) out_.line("finish_uncached_stores();");
    return finish_sweep();
  }

 private:
  /// Whether it fills arrays which it does not read, and which will have left the caches by its end.
  /// Each store must fill a line, or half of one if it is the only store, so that the next step fills the
  /// rest: lines that leave in parts are up to ten times slower past the caches.
  bool outruns_caches(const Target& target) const {
    if (order_.outer.size() != 1 || kernel_.scatter || kernel_.stores.empty()) return false;
    std::map<BufferId, int> element_bytes;
    for (const Access& access : accesses_of(kernel_)) {
      if (varies_by_lane(access.address.axes())) element_bytes[access.buffer] = size_bytes(access.dtype);
    }
    std::int64_t bytes = 0;
    for (const auto& [buffer, own] : element_bytes) bytes += own * domain_.count(domain_.all());
    const auto fills_lines = [&](const Store& store) {
      const auto reads_it = [&](const Expr& expr) {
        return expr.kind == Expr::kLoad && expr.source == store.buffer;
      };
      const DType dtype = kernel_[store.value].dtype;
      const int stored = lanes_ * size_bytes(dtype);
      const bool is_long =
          stored == kLineBytes ||
          (2 * stored == kLineBytes && stored == target.vector_bytes && kernel_.stores.size() == 1);
      return lane_stride(store.address) == 1 && dtype != DType::boolean && is_long &&
             std::ranges::none_of(kernel_.exprs, reads_it);
    };
    return bytes >= target.uncached_bytes && std::ranges::all_of(kernel_.stores, fills_lines);
  }

  void row_task() {
    decode_row();
    store_all(kernel_.stores);
  }

  void strip_task() {
    launch_.tasks = decode_piece(order_.outer, "task", kMapTask);
    hoist(roots_, bit(*lane_axis_) | domain_.inner, 0);
    if (!bypasses_caches_)
      return for_vectors(
          "from, to", 1, [&] { store_all(kernel_.stores); }, roots_);
    // The strips shift to where the lines of the first result begin.
    out_.line("const idx j{} = from, shift = rest_of_line(&{});", *lane_axis_,
              element(kernel_.stores[0].buffer, kernel_.stores[0].address));
    for_vectors(
        fmt::format("task > 0 ? from + shift : 0, least(to + shift, {})", size(domain_.extents[*lane_axis_])),
        1, [&] { store_all(kernel_.stores); }, roots_);
  }

  /// Tasks that are neighbouring rows go together: first their interiors, and then down each vector of their
  /// edges, whose masks are so worked out once.
  void rows_of_map() {
    const int axis = order_.outer.end()[-2];
    const std::int64_t length = domain_.extents[*lane_axis_].value();
    launch_.tasks = decode_piece(order_.outer, "task", kMapTask);
    launch_.tasks_in_row = launch_.tasks / domain_.extents[order_.outer[0]].value();
    out_.line("rows = least({}, least(end - task, {} - j{}));",
              number("most_rows", length <= kMapTask ? 4 * kMapTask / length : 1),
              size(domain_.extents[axis]), axis);
    out_.line("const idx top = j{};", axis);
    hoist(roots_, bit(*lane_axis_) | bit(axis), 0);
    const Ways ways = choose_ways(roots_, *lane_axis_);
    if (ways.count == 1) joined_rows(axis);
    const auto down_rows = [&](const std::function<void()>& body) {
      block(fmt::format("for (idx j{0} = top; j{0} < top + rows; ++j{0})", axis), [&] {
        hoist(roots_, bit(*lane_axis_), 0);
        body();
      });
    };
    within_interior(ways.count, [&] {
      down_rows([&] {
        block(fmt::format("for (idx j{0} = interior.first; j{0} < interior.end; j{0} += {1})", *lane_axis_,
                          lanes_ * ways.count),
              [&] {
                out_.line("constexpr int n = {};", lanes_);
                side_by_side(ways, [&] { store_all(kernel_.stores); });
              });
      });
    });
    around_interior([&] { down_rows([&] { store_all(kernel_.stores); }); });
  }

  /// Short rows go as one long row, as far as they fill whole vectors. Each lane keeps count of its column.
  void joined_rows(int axis) {
    const Size& length = domain_.extents[*lane_axis_];
    const bool can_count = mask_bits_ > 8 || length.value() + lanes_ <= INT8_MAX;
    if (length.value() < lanes_ || length.value() > kLongestJoinedRow * lanes_ || !can_count) return;
    const std::optional<Box> box = find_joined_rows(kernel_, axis, *lane_axis_);
    if (!box || (*box)[axis].size() < lanes_) return;
    const std::string first = number("first_joined", (*box)[axis].first);
    out_.line("if (top < {0}) rows = least(rows, {0} - top);", first);
    out_.line("const idx joined = least(rows, {} - top) & -{};", number("end_joined", (*box)[axis].end),
              number("least_joined", lanes_ / std::gcd(length.value(), lanes_)));
    remark("joined rows");
    joined_ = box;
    block(fmt::format("if (top >= {} && joined > 0)", first), [&] {
      out_.line("Columns<{}> columns({});", value_type(DType::boolean), size(length));
      block(fmt::format("for (idx j{0} = 0; j{0} < joined * {1}; j{0} += {2}, columns.advance())",
                        *lane_axis_, size(length), lanes_),
            [&] {
              out_.line("constexpr int n = {};", lanes_);
              store_all(kernel_.stores);
            });
      out_.line("rows = joined;");
      out_.line("continue;");
    });
    joined_.reset();
  }

  std::string access(const Expr& expr, const Texts& operands) override {
    if (!joined_) return SweepPrinter::access(expr, operands);
    if (expr.kind == Expr::kInside && varies_by_lane(expr.axes)) return column_guard(expr);
    Expr straight = with_guard_decided(expr, *joined_);
    straight.index = straightened(straight.index, *joined_);
    return SweepPrinter::access(straight, operands);
  }

  std::string column_guard(const Expr& guard) {
    const std::int64_t length = domain_.extents[*lane_axis_].value();
    const std::int64_t first = -guard.index.offset().value();
    const std::int64_t end = first + guard.extent.value();
    const auto test = [&](const char* name, std::int64_t column) {
      return fmt::format("columns.{}({})", name,
                         number(new_name() + "_column", std::clamp<std::int64_t>(column, 0, length)));
    };
    Texts tests;
    if (first > 0) tests.push_back(test("from", first));
    if (end < length) tests.push_back(test("before", end));
    return tests.empty() ? literal(Scalar(true)) : join(tests, " & ");
  }

  Exprs roots_;
  std::optional<Box> joined_;  // within which the rows are joined for now
};

}  // namespace

EmittedKernel emit_map(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target) {
  return MapEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cpu
