// Wraps sections as one kernel.
#include <algorithm>

#include "codegen/cuda/section.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

std::string type_of(const Printer::Parameter& parameter, const Section& section) {
  return parameter.type == "idx" ? section.index_type : parameter.type;
}

std::string unrestricted(const std::string& type) { return type.substr(0, type.find(" __restrict")); }

/// Unless what it reads is `settled` for as long as the kernel lives, those pointers promise nothing.
/// Otherwise the compiler could read them ahead of a wait or a barrier.
Texts declarations_of(const Section& section, bool settled) {
  return collect(section.parameters, [&](const Printer::Parameter& p) {
    return (settled || p.is_written ? type_of(p, section) : unrestricted(type_of(p, section))) + " " + p.name;
  });
}

std::string heading(int threads, const Section& last) {
  const std::string resident = last.resident_blocks > 0 ? fmt::format(", {}", last.resident_blocks) : "";
  return fmt::format("extern \"C\" __global__ void __launch_bounds__({}{}) ", threads, resident);
}

std::string either_way(const std::string& backwards) {
  return backwards + " ? gridDim.x - 1 - blockIdx.x : blockIdx.x";
}

EmittedKernel link_alone(Section only, bool alternates) {
  Texts declarations = declarations_of(only, true);
  if (alternates) {
    declarations.emplace_back("u32 backwards");
    only.launch.arguments.push_back({KernelArgument::kBackwards});
  }
  return {heading(only.launch.threads_per_block, only),
          fmt::format("({}) {{\n  using idx = {};\n  const idx block = {};\n{}}}\n", join(declarations),
                      only.index_type, alternates ? either_way("backwards") : "blockIdx.x", only.body),
          only.schedule, only.launch};
}

/// Each section is a lambda with its own parameters.
class Linker {
 public:
  Linker(const Bundle& bundle, Linkage linkage)
      : launch_{.tasks = 0}, is_settled_(!linkage.overlaps && !bundle.prologue) {
    for (const Section& section : bundle.sections)
      launch_.threads_per_block = std::max(launch_.threads_per_block, section.launch.threads_per_block);
    if (bundle.prologue) launch_.threads_per_block = kBlock;
    if (linkage.overlaps) calls_.line("await_previous_kernel();");
    if (bundle.prologue) {
      calls_.line("{};", call(*bundle.prologue, "0"));
      calls_.line("__syncthreads();");
      schedules_.back() += ", run first by every block";
    }
    const std::string place = linkage.alternates ? "place" : "blockIdx.x";
    if (linkage.alternates)
      calls_.line("const u32 place = {};", either_way(parameter("u32", {KernelArgument::kBackwards})));
    std::string block = place;
    for (const Section& section : bundle.sections) {
      const std::string own = call(section, block);
      launch_.tasks += section.launch.tasks;
      if (&section == &bundle.sections.back()) {
        calls_.line("{};", own);
        break;
      }
      const std::string end =
          parameter("u32", {KernelArgument::kNumber, static_cast<std::uint64_t>(launch_.tasks)});
      calls_.line("if ({} < {}) {{ {}; return; }}", place, end, own);
      block = fmt::format("{} - {}", place, end);
    }
  }

  EmittedKernel take(const Section& last) {
    return {heading(launch_.threads_per_block, last),
            fmt::format("({}) {{\n{}{}}}\n", join(declarations_), lambdas_, calls_.text()),
            join(schedules_, "; "), std::move(launch_)};
  }

 private:
  std::string parameter(const std::string& type, KernelArgument argument) {
    std::string name = fmt::format("p{}", declarations_.size());
    declarations_.push_back(unrestricted(type) + " " + name);
    launch_.arguments.push_back(argument);
    return name;
  }

  std::string call(const Section& section, const std::string& block) {
    const std::string name = fmt::format("section{}", schedules_.size());
    schedules_.push_back(section.schedule);
    lambdas_ +=
        fmt::format("  const auto {} = []({}) {{\n    using idx = {};\n", name,
                    join(concatenated(Texts{section.index_type + " block"}, declarations_of(section, false))),
                    section.index_type);
    for (std::size_t first = 0, end = 0; first < section.body.size(); first = end) {
      end = section.body.find('\n', first) + 1;
      lambdas_.append("  ").append(section.body, first, end - first);
    }
    lambdas_ += "  };\n";

    Texts arguments{block};
    for (const Printer::Parameter& own : section.parameters) {
      KernelArgument argument = own.argument;
      if (argument.kind == KernelArgument::kMoving) argument.word += launch_.moving.size();
      const std::string passed = parameter(type_of(own, section), argument);
      const bool is_read = argument.kind == KernelArgument::kAddress && !own.is_written;
      arguments.push_back(is_read && !is_settled_ ? "unsettled(" + passed + ")" : passed);
    }
    launch_.moving = concatenated(std::move(launch_.moving), section.launch.moving);
    launch_.shared_bytes = std::max(launch_.shared_bytes, section.launch.shared_bytes);
    const bool is_narrow = section.launch.threads_per_block < launch_.threads_per_block;
    return fmt::format("{}{}({})", is_narrow ? "if (threadIdx.x == 0) " : "", name, join(arguments));
  }

  Launch launch_;
  bool is_settled_;
  Texts declarations_;
  Texts schedules_;
  std::string lambdas_;
  Writer calls_;
};

}  // namespace

EmittedKernel link(const Bundle& bundle, Linkage linkage) {
  EmittedKernel kernel = linkage.overlaps || bundle.prologue || bundle.sections.size() > 1
                             ? Linker(bundle, linkage).take(bundle.sections.back())
                             : link_alone(bundle.sections[0], linkage.alternates);
  if (linkage.alternates) kernel.schedule += "; forwards and backwards by turns";
  return kernel;
}

}  // namespace symx::cuda
