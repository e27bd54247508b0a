// The GPU's scatters. Updates that may meet are atomic. Where their order counts too, every warp goes through
// all the positions, and makes the updates of the elements that it owns.
#include <algorithm>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

class ScatterEmitter final : public ThreadPrinter {
 public:
  ScatterEmitter(const Kernel& kernel, Buffers buffers) : ThreadPrinter(kernel, buffers) {}

  Section at_once() {
    out_.line("const idx position = block * {} + idx(threadIdx.x);", kBlock);
    block(fmt::format("if (position < {})", size(product(domain_.extents))), [&] {
      decode(domain_.axes_in(domain_.all()), "position");
      update();
    });
    return finish(schedule_name(kernel_), ceil_div(domain_.count(domain_.all()), kBlock), kBlock);
  }

  Section in_order(const Target& target) {
    out_.line("const idx end = {};", size(product(domain_.extents)));
    block("for (idx first = 0; first < end; first += 32)", [&] {
      out_.line("const bool live = first + idx(threadIdx.x) < end;");
      out_.line("const idx position = live ? first + idx(threadIdx.x) : 0;");
      decode(domain_.axes_in(domain_.all()), "position");
      const std::string first = place(kernel_.stores[0]);
      block(
          fmt::format("in_turn(live && is_own(&{}), [&]", first), [&] { update(); }, "});");
    });
    // An odd number of owners shares out the elements at any stride that is a power of two.
    return finish(schedule_name(kernel_),
                  std::min<std::int64_t>(domain_.count(domain_.all()), target.threads() / kBlock) | 1, 32);
  }

 private:
  std::string place(const Store& store) {
    return element(store.buffer, store.address, store.offset ? values({*store.offset})[0] : "");
  }

  void update() {
    const auto [combine, repeats] = *kernel_.scatter;
    for (const Store& store : kernel_.stores) {
      const std::string value = values({store.value})[0];
      const std::string target = place(store);
      const bool wraps = combine == Op::add && is_integer(kernel_[store.value].dtype);
      if (repeats != Repeats::in_any_order) {
        out_.line("{} = {};", target, combined(wraps ? "wrapping(" + target + ")" : target, value));
      } else if (combine == Op::add) {
        out_.line("add_atomically(&{}, {});", target, value);
      } else {
        out_.line("update_atomically(&{}, [&](auto old) {{ return {}; }});", target, combined("old", value));
      }
    }
  }
};

}  // namespace

Section emit_scatter(const Kernel& kernel, Buffers buffers, const Target& target) {
  ScatterEmitter emitter(kernel, buffers);
  return kernel.scatter->repeats == Repeats::in_order ? emitter.in_order(target) : emitter.at_once();
}

}  // namespace symx::cuda
