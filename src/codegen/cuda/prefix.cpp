// The GPU's running totals. Down columns a thread has a row to itself. Along memory a warp takes
// a tile at a time, combines it by shuffles in logarithmic depth, and carries the total to the next.
#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

class PrefixEmitter final : public ThreadPrinter {
 public:
  PrefixEmitter(const Kernel& kernel, Buffers buffers, const Target& target)
      : ThreadPrinter(kernel, buffers),
        geometry_(choose_geometry(kernel, target)),
        reduction_(kernel.reductions[0]) {}

  Section emit() {
    find_row(geometry_);
    Exprs roots = values_of(kernel_.stores);
    roots.insert(roots.end(), reduction_.inputs.begin(), reduction_.inputs.end());
    hoist(roots, domain_.inner, 0);
    declare_state('t', 0, false);
    out_.line("#pragma unroll 4");
    block(fmt::format("for (idx first = begin; first < end; first += {})", geometry_.team),
          [&] { geometry_.team == 1 ? step() : tile(); });
    if (kernel_.running == Kernel::kLast) {
      bind_reduced(0, total_);
      block("if (live && member == 0)", [&] { store_all(kernel_.stores); });
    }
    return finish("prefix", ceil_div(domain_.count(domain_.outer()), geometry_.rows_in_block),
                  geometry_.block());
  }

 private:
  void step() {
    decode(geometry_.swept, "first");
    accumulate(reduction_, total_, values(reduction_.inputs));
    bind_reduced(0, total_);
    if (kernel_.running == Kernel::kEach) store_all(kernel_.stores);
  }

  void tile() {
    const Texts own = state_names('a', 0);
    out_.line("const bool counts = first + member < end;");
    decode(geometry_.swept, "counts ? first + member : first");
    const Texts inputs = values(reduction_.inputs);
    declare_state('a', 0, false);
    block("if (counts)", [&] { assign(own, inputs); });

    out_.line("#pragma unroll");
    block("for (int distance = 1; distance < 32; distance *= 2)", [&] {
      const Texts earlier = state_names('e', 0);
      for (std::size_t i = 0; i < own.size(); ++i)
        out_.line("auto {} = __shfl_up_sync(~0u, {}, distance);", earlier[i], own[i]);
      accumulate(reduction_, earlier, own);
      block("if (member >= distance)", [&] { assign(own, earlier); });
    });
    accumulate(reduction_, total_, own);
    bind_reduced(0, total_);
    if (kernel_.running == Kernel::kEach) block("if (counts)", [&] { store_all(kernel_.stores); });
    assign(total_,
           collect(total_, [](const std::string& name) { return "__shfl_sync(~0u, " + name + ", 31)"; }));
  }

  void assign(const Texts& names, const Texts& texts) {
    for (std::size_t i = 0; i < names.size(); ++i) out_.line("{} = {};", names[i], texts[i]);
  }

  Geometry geometry_;
  const Reduction& reduction_;
  Texts total_ = state_names('t', 0);
};

}  // namespace

Section emit_prefix(const Kernel& kernel, Buffers buffers, const Target& target) {
  return PrefixEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cuda
