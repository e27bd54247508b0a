// Takes together the accesses that give each lane several elements in a row, as of an N by 3 array.
#include <algorithm>
#include <bit>

#include "codegen/cpu/printer.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

/// Of a window. Compilers take many seconds over larger ones, where they have to move bytes one by one.
constexpr int kMostElements = 256;

/// Accesses to one buffer that differ by constants, with the value at each distance from `origin`.
struct Record {
  BufferId buffer;
  IndexExpr origin;
  std::map<std::int64_t, ExprId> fields;
};

void add_field(std::vector<Record>& records, BufferId buffer, const IndexExpr& address, ExprId value) {
  for (Record& record : records) {
    if (record.buffer != buffer || record.origin.terms() != address.terms()) continue;
    if (const Size distance = address.offset() - record.origin.offset(); distance.is_constant()) {
      record.fields[distance.value()] = value;
      return;
    }
  }
  records.push_back({buffer, address, {{0, value}}});
}

struct Window {
  IndexExpr address;
  Exprs values;
};

/// Windows whose widths are powers of two, over each run of adjacent fields. The last may overlap the others.
std::vector<Window> windows_over(const Record& record, int lanes) {
  const int widest = std::min(lanes, kMostElements / lanes);
  std::vector<Window> windows;
  for (auto next = record.fields.begin(); next != record.fields.end();) {
    const std::int64_t start = next->first;
    Exprs run;
    for (; next != record.fields.end() && next->first == start + std::ssize(run); ++next)
      run.push_back(next->second);
    const std::size_t most = std::min<std::size_t>(widest, std::bit_floor(run.size()));
    for (std::size_t done = 0; done < run.size(); done += most) {
      const auto width = static_cast<std::int64_t>(std::min(most, std::bit_ceil(run.size() - done)));
      const auto first = std::min(static_cast<std::int64_t>(done), std::ssize(run) - width);
      windows.push_back(
          {record.origin + Size(start + first), {run.begin() + first, run.begin() + first + width}});
    }
  }
  return windows;
}

}  // namespace

Exprs VectorPrinter::far_strided_loads(const Exprs& roots) const {
  Exprs loads = undefined(roots);
  std::erase_if(loads, [&](ExprId id) {
    if (kernel_[id].kind != Expr::kLoad || !kernel_[id].operands.empty()) return true;
    const std::optional<Size> stride = lane_stride(in_place(kernel_[id]).index);
    return !stride || stride == 0 || stride == 1 || is_short(*stride);
  });
  return loads;
}

void VectorPrinter::load_columns(const Exprs& roots) {
  std::vector<Record> records;
  for (const ExprId id : far_strided_loads(roots))
    add_field(records, kernel_[id].source, in_place(kernel_[id]).index, id);
  for (const Record& record : records) {
    for (const auto& [address, ids] : windows_over(record, lanes_)) {
      if (ids.size() == 1) continue;
      const std::string name = fmt::format("columns{}", column_sets_++);
      out_.line("{} {}[{}];", value_type(kernel_[ids[0]].dtype), name, ids.size());
      out_.line("load_columns({}, &{}, {}, n);", name, element(record.buffer, address),
                size(*lane_stride(address)));
      for (std::size_t k = 0; k < ids.size(); ++k) bind(ids[k], fmt::format("{}[{}]", name, k));
    }
  }
}

void VectorPrinter::store_all(const std::vector<Store>& stores) {
  load_columns(values_of(stores));
  values(values_of(stores));
  std::vector<Record> records;
  for (const Store& each : stores) {
    const Size stride = *lane_stride(each.address);
    if (kernel_.scatter || each.offset || stride == 0 || stride == 1)
      store(each, values({each.value})[0], each.offset ? values({*each.offset})[0] : "");
    else
      add_field(records, each.buffer, each.address, each.value);
  }
  for (const Record& record : records) {
    const auto& [buffer, origin, fields] = record;
    const Size stride = *lane_stride(origin);
    std::vector<Window> windows = windows_over(record, lanes_);
    if (stride == 3 && fields.size() == 3 && fields.rbegin()->first == fields.begin()->first + 2)
      windows = {{windows[0].address, collect(fields, [](const auto& field) { return field.second; })}};
    for (const auto& [address, ids] : windows) {
      ids.size() == 1 ? store({buffer, address, ids[0]}, values(ids)[0], "")
                      : out_.line("store_columns(&{}, {}, n, {});", element(buffer, address), size(stride),
                                  join(values(ids)));
    }
  }
}

}  // namespace symx::cpu
