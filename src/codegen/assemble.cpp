// Schedules stages, and turns them into a program's instructions and source.
#include <algorithm>
#include <map>

#include "codegen/cpu/emit.hpp"
#include "codegen/cpu/wavefront.hpp"
#include "codegen/cuda/time_tile.hpp"
#include "codegen/kernel/analysis.hpp"
#include "codegen/prelude.hpp"
#include "codegen/schedule.hpp"
#include "codegen/stages.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// Whether any of them cannot look at a gate by itself.
bool needs_host(const std::vector<Stage>& stages) {
  return std::any_of(stages.begin(), stages.end(),
                     [](const Stage& stage) { return stage.loop || stage.call; });
}

Kernel copying_kernel(const Transfer& copy, const Buffer& to) {
  const std::int64_t count = to.span * parts_of(to.dtype);
  Kernel kernel{.domain = {count > 1 ? Sizes{planned(PlannedSize::extent, count)} : Sizes()}};
  KernelBuilder builder(kernel);
  const IndexExpr place = address_of(identity_indices(kernel.domain.extents), {1});
  builder.store(copy.to, place, builder.load(copy.from, place, real_dtype(to.dtype)));
  return kernel;
}

/// Keeps Repeat::progress.
Kernel progress_kernel(const Repeat& repeat) {
  Kernel kernel;
  KernelBuilder builder(kernel);
  const ExprId goes_on = builder.load(repeat.condition, {}, DType::boolean);
  builder.store(repeat.progress, {}, builder.cast(builder.apply(Op::logical_not, {goes_on}), DType::int64));
  const ExprId steps = builder.load(repeat.progress, Size(1), DType::int64);
  builder.store(repeat.progress, Size(1),
                builder.apply(Op::add, {steps, builder.cast(goes_on, DType::int64)}));
  return kernel;
}

class Assembler {
 public:
  Assembler(Program& program, const Target& target, Explain explain)
      : program_(program), target_(target), explains_(explain == Explain::yes) {}

  void add(const Stage& stage) {
    if (!stage.gates.empty()) flush();
    const Place outside = place_;
    origins_ = stage.origins;
    std::vector<Gate>& gates = place_.never_waits ? place_.kernel_gates : place_.host_gates;
    for (const Gate& gate : stage.gates)
      note(fmt::format("  only if b{} is {}:\n", gates.emplace_back(gate).buffer, gate.value));
    if (const auto& copy = stage.copy; copy && copy->from != copy->to) {
      place_.kernel_gates.empty() ? append_whole(*copy, {copy->from, copy->to}, "copy")
                                  : emit({copying_kernel(*copy, program_.buffers[copy->to])});
      note(fmt::format("  copy b{} to b{}\n", copy->from, copy->to));
    }
    if (stage.call) add_call(*stage.call);
    if (const auto& call = stage.product) {
      append_whole(*call, {call->a, call->b, call->c}, "BLAS: " + to_string(call->gemm));
      note(fmt::format("  BLAS: b{} = b{} @ b{}: {}\n", call->c, call->a, call->b, to_string(call->gemm)));
    }
    if (stage.loop) add_loop(*stage.loop);
    for (Wave& wave : stage.kernel ? schedule(*stage.kernel, target_, program_) : std::vector<Wave>())
      emit(std::move(wave));
    if (!stage.gates.empty()) flush();
    place_ = outside;
  }

  void add(const Faults& faults) {
    append({faults, {faults.buffer}});
    faults_ = faults.action == Faults::kClear ? faults.buffer : -1;
    if (faults.action == Faults::kReport) note("  wait for the checks\n");
  }

  void share_faults() {
    append({Faults{Faults::kShare, -1}, {}});
    note("  agree with the other ranks that none has failed\n");
  }

  void note(const std::string& text) {
    if (explains_) program_.explanation += text;
  }

  void finish() {
    flush();
    if (numbers_.empty()) return;
    program_.source = with_prelude(kernels_, target_, helpers_, program_.formulas);
    for (std::size_t& start : program_.kernel_starts) start += program_.source.size() - kernels_.size();
  }

 private:
  /// Where instructions go, and on what terms.
  struct Place {
    std::vector<Instruction>* list;
    bool never_waits = false;  // in a loop on a GPU, kernels look at the gates themselves
    std::vector<Gate> host_gates{};
    std::vector<Gate> kernel_gates{};
  };

  void append(Instruction instruction) {
    flush();
    instruction.gates = place_.host_gates;
    for (const Gate& gate : concatenated(place_.host_gates, place_.kernel_gates))
      instruction.buffers.push_back(gate.buffer);
    place_.list->push_back(std::move(instruction));
  }

  /// For an action that passes over all of its buffers.
  void append_whole(decltype(Instruction::action) action, std::vector<BufferId> buffers, std::string name) {
    Account account{std::move(name), to_vector(origins_)};
    for (const BufferId id : buffers) account.bytes += program_.buffers[id].size_bytes();
    append({std::move(action), std::move(buffers), std::move(account)});
  }

  void add_call(const LibraryCall& call) {
    std::vector<BufferId> buffers = call.buffers;
    std::erase(buffers, -1);
    const RoutineCall& routine = *call.routine;
    flush();
    note(fmt::format("  library: {} on {}, for a batch of {}\n", routine.spec->name(),
                     join(collect(buffers, [](BufferId id) { return fmt::format("b{}", id); })),
                     routine.count));
    append_whole(call, std::move(buffers), routine.spec->name());
  }

  // ---- Loops ----

  void add_loop(const LoopStage& loop) {
    flush();
    const std::optional<Stencil> stencil =
        target_.may_merge() ? find_stencil(loop, program_.buffers) : std::nullopt;
    if (stencil && (target_.is_gpu ? add_time_tile(loop, *stencil) : add_wavefront(loop, *stencil))) return;
    Repeat repeat = loop.repeat;
    if (repeat.condition >= 0 || repeat.with_ranks) repeat.faults = faults_;
    Place inside{&repeat.test, target_.is_gpu && !needs_host(loop.test) && !needs_host(loop.body)};
    if (inside.never_waits && repeat.condition >= 0) {
      repeat.progress = add_temporary(program_, DType::int64, 2);
      inside.list = &repeat.body;
      inside.kernel_gates = {{repeat.progress, false}};
    }
    note(fmt::format("  at each step of a loop, which is not one kernel because {}:\n", loop.why_not_lanes));
    within(inside, [&] {
      for (const Stage& stage : loop.test) add(stage);
      if (repeat.progress >= 0) emit({progress_kernel(repeat)});
      if (place_.list != &repeat.body) flush();
      place_.list = &repeat.body;
      for (const Stage& stage : loop.body) add(stage);
    });
    std::vector<BufferId> buffers =
        concatenated(loop.slots, loop.imports, std::array{repeat.progress, repeat.faults});
    end_loop(std::move(repeat), std::move(buffers));
  }

  // These two return false, and do nothing, unless they suit the loop.

  bool add_wavefront(const LoopStage& loop, const Stencil& stencil) {
    Repeat repeat = loop.repeat;
    repeat.wavefront = cpu::find_wavefront(stencil, program_.buffers);
    if (!repeat.wavefront) return false;
    note(fmt::format("  at each step of a loop, as a time tile over {} rows:\n", repeat.wavefront->rows));
    const std::int64_t uncached_bytes = std::exchange(target_.uncached_bytes, Target().uncached_bytes);
    within({&repeat.body}, [&] {
      for (const Stencil::Stage& stage : stencil.stages) emit({stage.kernel});
    });
    target_.uncached_bytes = uncached_bytes;
    // Steps overlap, so their temporaries cannot share memory.
    const auto fields = collect(stencil.fields, [](const auto& field) { return field.first; });
    end_loop(std::move(repeat), concatenated(loop.slots, loop.imports, fields));
    return true;
  }

  bool add_time_tile(const LoopStage& loop, const Stencil& stencil) {
    const std::optional<cuda::TimeTile> tile = cuda::choose_time_tile(stencil, program_.buffers, target_);
    if (!tile) return false;
    Repeat repeat{.steps = loop.repeat.steps,
                  .count = loop.repeat.count,
                  .depth = tile->depth,
                  .results = loop.repeat.results};
    std::vector<BufferId> spares;
    for (const BufferId state : stencil.states) {
      spares.push_back(add_temporary(program_, program_.buffers[state].dtype, program_.buffers[state].span));
      repeat.rotation.insert(repeat.rotation.end(), {{spares.back(), state}, {state, spares.back()}});
    }
    cuda::Section section = cuda::emit_time_tile(stencil, *tile, spares, program_.buffers);
    for (const Stencil::Stage& stage : stencil.stages) describe(stage.kernel, section);
    note(fmt::format("  at every {} steps of a loop:\n", tile->depth));
    within({&repeat.body, true}, [&] { pending_.push_back({{std::move(section)}}); });
    std::vector<BufferId> buffers = concatenated(spares, loop.imports);
    for (const auto [from, to] : repeat.results) buffers.insert(buffers.end(), {from, to});
    end_loop(std::move(repeat), std::move(buffers));
    return true;
  }

  void within(Place place, const std::function<void()>& add_instructions) {
    flush();
    const Place outside = std::exchange(place_, std::move(place));
    add_instructions();
    flush();
    place_ = outside;
  }

  void end_loop(Repeat repeat, std::vector<BufferId> buffers) {
    note("  end of the loop\n");
    const auto is_launch = [](const Instruction& each) {
      return std::holds_alternative<Launch>(each.action);
    };
    if (!repeat.body.empty() && is_launch(repeat.body.front()) && is_launch(repeat.body.back()))
      std::get<Launch>(repeat.body.front().action).overlaps = target_.overlaps_launches;
    std::erase(buffers, -1);
    append({std::move(repeat), std::move(buffers)});
  }

  // ---- Kernels ----

  /// Finds the helpers that it needs, and returns its listing if that is wanted.
  std::string take_note_of(const Kernel& kernel) {
    for (const Expr& expr : kernel.exprs) {
      helpers_.per_lane |= expr.kind == Expr::kApply && info(expr.op).per_lane;
      helpers_.draws |= expr.kind == Expr::kApply && info(expr.op).is_for_draws();
    }
    return explains_ ? dump(kernel) : "";
  }

  Account account_of(const Kernel& kernel) const {
    return {"", to_vector(origins_), traffic_of(kernel, program_.buffers)};
  }

  void describe(const Kernel& kernel, cuda::Section& section) {
    section.listing += take_note_of(kernel);
    section.account.add(account_of(kernel));
  }

  void emit(Wave wave) {
    cuda::Bundle bundle;
    for (Kernel& kernel : wave) {
      kernel.gates = place_.kernel_gates;
      kernel.faults = faults_;
      verify(kernel);
      if (target_.is_gpu)
        describe(kernel, bundle.sections.emplace_back(cuda::emit(kernel, program_.buffers, target_)));
      else
        add_kernel(cpu::emit(kernel, program_.buffers, target_), take_note_of(kernel), account_of(kernel));
    }
    if (target_.is_gpu) pending_.push_back(std::move(bundle));
  }

  /// A GPU's kernels wait here until something else comes, since they may share their launches.
  void flush() {
    if (pending_.empty()) return;
    const std::vector<cuda::Bundle> bundles =
        cuda::merge_launches(std::exchange(pending_, {}), program_.buffers, target_);
    const bool in_loop = place_.list != &program_.steps;
    for (const cuda::Bundle& bundle : bundles) {
      std::string listing = bundle.prologue ? bundle.prologue->listing : "";
      Account account = bundle.prologue ? bundle.prologue->account : Account();
      for (const cuda::Section& section : bundle.sections) {
        account.add(section.account);
        listing += section.listing;
        helpers_.tiles |= section.needs_tiles;
      }
      // A kernel that outgrows the cache leaves its end there, so that is where the next one should start.
      const bool alternates = in_loop && account.bytes > target_.cache_bytes;
      EmittedKernel linked =
          cuda::link(bundle, {.overlaps = target_.overlaps_launches, .alternates = alternates});
      // A call's first kernel may overlap the call before, if it is too large to crowd onto the first
      // multiprocessors that come free.
      const bool opens_call = !in_loop && program_.steps.empty() &&
                              linked.launch.tasks * linked.launch.threads_per_block > 2 * target_.threads();
      linked.launch.overlaps = target_.overlaps_launches && (&bundle != bundles.data() || opens_call);
      add_kernel(std::move(linked), listing, std::move(account));
    }
  }

  void add_kernel(EmittedKernel emitted, const std::string& listing, Account account) {
    const auto [found, is_new] =
        numbers_.try_emplace(emitted.before_name + emitted.after_name, numbers_.size());
    emitted.launch.kernel = found->second;
    if (is_new) {
      program_.kernel_starts.push_back(kernels_.size());
      kernels_ += fmt::format("\n{}k{}{}", emitted.before_name, found->second, emitted.after_name);
      program_.shared_bytes.push_back(emitted.launch.shared_bytes);
    }
    std::vector<BufferId> buffers;
    for (const auto& [kind, word] : emitted.launch.arguments) {
      if (kind == KernelArgument::kAddress) buffers.push_back(static_cast<BufferId>(word));
    }
    account.name = fmt::format("kernel k{}: {}", found->second, emitted.schedule);
    note(fmt::format("  {}\n{}", account.name, listing));
    append({std::move(emitted.launch), std::move(buffers), std::move(account)});
  }

  Program& program_;
  Target target_;
  bool explains_;
  Place place_{&program_.steps};
  std::span<const Origin> origins_;     // of the last stage
  BufferId faults_ = -1;                // from its clearing to its report
  std::map<std::string, int> numbers_;  // by text: an unrolled loop repeats a few kernels many times
  std::vector<cuda::Bundle> pending_;
  std::string kernels_;
  OptionalHelpers helpers_;
};

/// The call waits for its checks at the end, unless a variable is overwritten before that.
std::size_t count_stages_before_report(const std::vector<Stage>& stages, const Program& program,
                                       bool has_ranks) {
  const auto in_place = [&](const Program::Result& result) {
    return program.buffers[result.buffer].role == Buffer::kVariable;
  };
  const auto can_fail = [&](const Stage& stage) {
    return stage.can_fault() || (has_ranks && stage.calls_library());
  };
  if (std::ranges::none_of(program.results, in_place)) return stages.size();
  return stages.rend() - std::find_if(stages.rbegin(), stages.rend(), can_fail);
}

}  // namespace

void assemble(const std::vector<Stage>& stages, BufferId faults, bool has_ranks, const Target& target,
              Explain explain, Program& program) {
  Assembler assembler(program, target, explain);
  assembler.note("Steps:\n");
  const bool has_checks = std::ranges::any_of(stages, &Stage::can_fault);
  const std::size_t count = count_stages_before_report(stages, program, has_ranks);
  if (has_checks) assembler.add(Faults{Faults::kClear, faults});
  for (const Stage& stage : std::span(stages).first(count)) assembler.add(stage);
  if (has_checks) assembler.add(Faults{Faults::kReport, faults});
  if (has_ranks) assembler.share_faults();
  for (const Stage& stage : std::span(stages).subspan(count)) assembler.add(stage);
  assembler.finish();
}

}  // namespace symx
