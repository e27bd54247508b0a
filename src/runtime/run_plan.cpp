// Runs a plan's instructions for one call.
#include <algorithm>
#include <cstring>

#include "core/counters.hpp"
#include "core/support.hpp"
#include "runtime/plan.hpp"
#include "runtime/profile/recorder.hpp"

namespace symx {

class Plan::Run {
 public:
  Run(const Plan& plan, std::span<std::byte*> addresses, std::span<const std::int64_t> offsets,
      std::byte* scratch, const Settings& settings, Voyage* voyage)
      : plan_(plan),
        program_(plan.program_),
        backend_(plan.backend_),
        addresses_(addresses),
        offsets_(offsets),
        scratch_(scratch),
        settings_(settings),
        voyage_(voyage) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { totals.launches += launches_; }

  void perform(std::span<const Instruction> list) {
    while (voyage_ != nullptr && !list.empty()) {
      const std::size_t own = std::ranges::find_if(list, &Instruction::communicates) - list.begin();
      alone([&] { perform(list.first(own)); });
      if (own < list.size()) communicate(list[own]);
      list = list.subspan(std::min(own + 1, list.size()));
    }
    for (std::size_t i = 0; i < list.size(); ++i) {
      const Instruction& instruction = list[i];
      if (const auto stretch = plan_.stretches_.find(&instruction);
          stretch != plan_.stretches_.end() && !settings_.profiles()) {
        std::vector<DeviceCall> calls;
        record(list.subspan(i, stretch->second.length), 1, calls);
        stretch->second.replayer->run(std::move(calls), 1, settings_);
        i += stretch->second.length - 1;
      } else if (is_open(instruction.gates, i > 0 ? &list[i - 1] : nullptr)) {
        const auto work = [&] {
          std::visit([&](const auto& action) { perform(action); }, instruction.action);
        };
        timed(std::holds_alternative<Launch>(instruction.action) ? Activity::kernel : Activity::library,
              instruction.account, 1, work);
      }
    }
  }

 private:
  /// Loops and checks have no name, and no time of their own.
  template <class F>
  void timed(Activity activity, const Account& account, std::int64_t count, const F& work) {
    if (!settings_.profiles() || account.name.empty()) return work();
    Stopwatch watch(activity, account.name, account.origins, account.bytes, count);
    if (const std::optional<double> seconds = backend_.time(work)) watch.set_seconds(*seconds);
  }

  // ---- Single instructions ----

  void fill_words(const Launch& launch, std::span<std::uint64_t> words) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      const auto [kind, word] = launch.arguments[i];
      words[i] = kind == KernelArgument::kAddress ? reinterpret_cast<std::uintptr_t>(addresses_[word]) : word;
      if (kind == KernelArgument::kMoving) words[i] = launch.moving[word].value_at(offsets_);
      if (kind == KernelArgument::kSteps) words[i] = steps_at_once_;
      if (kind == KernelArgument::kBackwards) words[i] = ++sweeps_ % 2;
      if (kind != KernelArgument::kContents) continue;
      const auto buffer = static_cast<std::uint32_t>(word);
      std::memcpy(&words[i], addresses_[buffer] + (word >> 32),
                  size_bytes(real_dtype(program_.buffers[buffer].dtype)));
    }
  }

  GemmOperands operands_of(const BlasProduct& call) const {
    const Gemm& gemm = call.gemm;
    const auto value_of = [&](const Gemm::Factor& factor) {
      const Complex argument =
          factor.variable < 0 ? 1 : Scalar::load(addresses_[factor.variable], gemm.dtype).as<Complex>();
      return Scalar(factor.constant * argument, gemm.dtype);
    };
    const auto start_of = [&](BufferId buffer, const Gemm::Matrix& matrix) {
      return addresses_[buffer] + matrix.offset.value_at(offsets_) * size_bytes(gemm.dtype);
    };
    return {start_of(call.a, gemm.a), start_of(call.b, gemm.b), addresses_[call.c], value_of(gemm.alpha),
            value_of(gemm.beta)};
  }

  std::byte* address_or_null(BufferId id) const { return id < 0 ? nullptr : addresses_[id]; }
  std::int64_t bytes_of(BufferId id) const { return program_.buffers[id].size_bytes(); }

  void perform(const Launch& launch) {
    SmallBuffer<std::uint64_t> words(launch.arguments.size());
    fill_words(launch, words);
    plan_.module_->launch(launch, words, scratch_, settings_);
    ++launches_;
  }

  void perform(const BlasProduct& call) {
    backend_.gemm(call.gemm, operands_of(call), settings_);
    ++launches_;
  }

  ProcedureCall bound(const LibraryCall& call) const {
    return {plan_.procedures_.at(&call).get(),
            collect(call.buffers, [&](BufferId id) { return address_or_null(id); }), scratch_};
  }

  void perform(const LibraryCall& library_call) {
    const ProcedureCall call = bound(library_call);
    call.procedure->run(call.addresses, call.scratch, settings_);
    ++launches_;
  }

  void perform(const Transfer& copy) {
    backend_.copy(addresses_[copy.to], addresses_[copy.from], bytes_of(copy.to));
  }

  void perform(const Faults& faults) {
    if (faults.action == Faults::kClear)
      return backend_.clear(addresses_[faults.buffer], bytes_of(faults.buffer));
    SmallBuffer<std::int64_t> indices(program_.checks.size());
    backend_.read_status(reinterpret_cast<std::byte*>(indices.data()), addresses_[faults.buffer],
                         bytes_of(faults.buffer));
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const IndexCheck& check = program_.checks[i];
      if (indices[i] != 0 && check.requirement) check.requirement->raise(check.batch, indices[i] - 1);
      if (indices[i] != 0) fail_at<IndexError>(check.origin, "index {} {}.", indices[i], check.complaint);
    }
  }

  /// Appends the calls, which will be made so many times.
  void record(std::span<const Instruction> list, std::int64_t times, std::vector<DeviceCall>& calls) {
    for (const Instruction& instruction : list) {
      calls.push_back(std::visit(
          Overloaded{
              [&](const Launch& launch) -> DeviceCall {
                KernelCall call{&launch, std::vector<std::uint64_t>(launch.arguments.size())};
                fill_words(launch, call.words);
                return call;
              },
              [&](const BlasProduct& call) -> DeviceCall {
                return GemmCall{&call.gemm, operands_of(call)};
              },
              [&](const LibraryCall& call) -> DeviceCall { return bound(call); },
              [&](const Transfer& copy) -> DeviceCall {
                return CopyCall{addresses_[copy.to], addresses_[copy.from], bytes_of(copy.to)};
              },
              [&](const Faults& faults) -> DeviceCall {
                return CopyCall{addresses_[faults.buffer], nullptr, bytes_of(faults.buffer)};
              },
              [](const Repeat&) -> DeviceCall { internal_error("a loop is among calls to be replayed"); }},
          instruction.action));
      if (!std::holds_alternative<CopyCall>(calls.back())) launches_ += times;
    }
  }

  // ---- Other ranks ----

  /// For work that they do not wait for. If there are any, a failure is kept until they can be told.
  template <class F>
  void alone(const F& work) {
    if (voyage_ == nullptr) return work();
    Voyage* const voyage = std::exchange(voyage_, nullptr);
    voyage->attempt(work);
    voyage_ = voyage;
  }

  void communicate(const Instruction& instruction) {
    if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) return perform(*repeat);
    const auto* call = std::get_if<LibraryCall>(&instruction.action);
    if (call == nullptr) return std::exchange(voyage_, nullptr)->end();
    if (const auto* faults = std::get_if<Faults>(&program_.steps[0].action);
        faults != nullptr && faults->action == Faults::kClear && voyage_->is_wary())
      alone([&] { perform(Faults{Faults::kReport, faults->buffer}); });
    SmallBuffer<std::byte*> addresses(call->buffers.size());
    std::ranges::transform(call->buffers, addresses.begin(),
                           [&](BufferId id) { return address_or_null(id); });
    for (std::size_t k = 0; k < call->offsets.size(); ++k) addresses[k] += call->offsets[k];
    timed(Activity::library, instruction.account, 1,
          [&] { voyage_->communicate(*call->routine, addresses); });
    ++launches_;
  }

  // ---- Branches ----

  /// Waits for the device.
  template <class T>
  T read(BufferId id) const {
    T value{};
    if (program_.buffers[id].by_value)
      std::memcpy(&value, addresses_[id], sizeof(T));
    else
      backend_.read_status(reinterpret_cast<std::byte*>(&value), addresses_[id], sizeof(T));
    return value;
  }

  bool is_open(const std::vector<Gate>& gates, const Instruction* previous) {
    if (gates.empty()) return true;
    if (previous == nullptr || previous->gates != gates || std::holds_alternative<Repeat>(previous->action)) {
      was_open_ = std::all_of(gates.begin(), gates.end(), [&](const Gate& gate) {
        return (read<std::uint8_t>(gate.buffer) != 0) == gate.value;
      });
    }
    return was_open_;
  }

  // ---- Loops ----

  void perform(const Repeat& repeat) {
    SmallBuffer<std::byte*> rotating(repeat.rotation.size());
    SmallBuffer<std::byte*> homes(repeat.results.size());
    const auto destination = [&](const Transfer& move) { return addresses_[move.to]; };
    std::ranges::transform(repeat.rotation, rotating.begin(), destination);
    std::ranges::transform(repeat.results, homes.begin(), destination);
    const auto unwind = [&] {
      for (std::size_t i = 0; i < rotating.size(); ++i) addresses_[repeat.rotation[i].to] = rotating[i];
    };
    if (repeat.progress >= 0) {
      const std::int64_t steps = run_ahead(repeat);
      const std::int64_t period = plan_.loops_.at(&repeat).period;
      unwind();
      for (std::int64_t left = period > 0 ? steps % period : steps; left > 0; --left) rotate(repeat);
    } else if (repeat.condition >= 0) {
      while (passes_test(repeat)) take_steps(repeat, 1);
    } else {
      std::int64_t steps = 0;
      alone([&] {
        // A count that follows from a bad index must not pass for a disagreement.
        if (repeat.with_ranks && !repeat.steps) report_faults(repeat);
        steps = repeat.steps ? repeat.steps->value_at(offsets_) : read<std::int64_t>(repeat.count);
      });
      if (repeat.with_ranks) voyage_->agree_on_count(*repeat.with_ranks, steps);
      steps_at_once_ = repeat.depth;
      take_steps(repeat, steps / repeat.depth);
      steps_at_once_ = steps % repeat.depth;
      if (steps_at_once_ > 0) take_steps(repeat, 1);
    }
    for (std::size_t i = 0; i < homes.size(); ++i) {
      const auto [from, to] = repeat.results[i];
      if (addresses_[from] != homes[i]) backend_.copy(homes[i], addresses_[from], bytes_of(to));
    }
    unwind();
  }

  void report_faults(const Repeat& repeat) {
    if (repeat.faults >= 0) perform(Faults{Faults::kReport, repeat.faults});
  }

  bool passes_test(const Repeat& repeat) {
    perform(repeat.test);
    bool goes_on = false;
    alone([&] {
      report_faults(repeat);
      goes_on = read<std::uint8_t>(repeat.condition) != 0;
    });
    if (repeat.with_ranks) voyage_->agree_on_test(*repeat.with_ranks, goes_on);
    return goes_on;
  }

  void rotate(const Repeat& repeat) {
    SmallBuffer<std::byte*> before(repeat.rotation.size());
    for (std::size_t i = 0; i < before.size(); ++i) before[i] = addresses_[repeat.rotation[i].from];
    for (std::size_t i = 0; i < before.size(); ++i) addresses_[repeat.rotation[i].to] = before[i];
  }

  void take_steps(const Repeat& repeat, std::int64_t steps) {
    const LoopSchedule& schedule = plan_.loops_.at(&repeat);
    if (schedule.is_a_cycle && steps > 0) return take_cycles(repeat, steps, std::min(schedule.period, steps));
    if (schedule.replayer && steps >= schedule.unrolled && !settings_.profiles()) {
      const std::int64_t times = steps / schedule.unrolled;
      std::vector<DeviceCall> calls;
      for (std::int64_t step = 0; step < schedule.unrolled; ++step) {
        record(repeat.body, times, calls);
        rotate(repeat);
      }
      schedule.replayer->run(std::move(calls), times, settings_);
      steps %= schedule.unrolled;
    }
    for (; steps > 0; --steps) {
      perform(repeat.body);
      rotate(repeat);
    }
  }

  /// The kernels of a cycle overlap, so they are timed together.
  static Account account_of(const std::vector<Instruction>& body) {
    Account step{"a loop's step: " +
                 join(collect(body, [](const Instruction& each) { return each.account.name; }), "; ")};
    for (const Instruction& each : body) step.add(each.account);
    return step;
  }

  void take_cycles(const Repeat& repeat, std::int64_t steps, std::int64_t period) {
    std::size_t word_count = 0;
    for (const Instruction& each : repeat.body) word_count += std::get<Launch>(each.action).arguments.size();
    SmallBuffer<std::uint64_t> words(period * word_count);
    SmallBuffer<KernelCycle::Turn> turns(period * repeat.body.size());
    std::uint64_t* next_word = words.data();
    for (KernelCycle::Turn* turn = turns.begin(); turn != turns.end(); rotate(repeat)) {
      for (const Instruction& each : repeat.body) {
        const auto& launch = std::get<Launch>(each.action);
        fill_words(launch, {next_word, launch.arguments.size()});
        *turn++ = {&launch, std::exchange(next_word, next_word + launch.arguments.size())};
      }
    }
    const std::int64_t count = steps * std::ssize(repeat.body);
    timed(Activity::kernel, settings_.profiles() ? account_of(repeat.body) : Account(), steps, [&] {
      plan_.module_->repeat({turns, count, repeat.wavefront}, scratch_, settings_);
    });
    launches_ += count;
    for (std::int64_t left = steps % period; left > 0; --left) rotate(repeat);
  }

  /// Runs a while loop in batches that grow with it, and returns how many of the steps counted. One that does
  /// not costs a microsecond for each kernel, but a library call in full.
  std::int64_t run_ahead(const Repeat& repeat) {
    const LoopSchedule& schedule = plan_.loops_.at(&repeat);
    const std::int64_t unit = std::max<std::int64_t>(schedule.unrolled, 1);
    backend_.clear(addresses_[repeat.progress], bytes_of(repeat.progress));
    for (std::int64_t done = 0;;) {
      std::int64_t batch = schedule.calls_library ? std::max<std::int64_t>(2, done / 8)
                           : done == 0            ? 4
                                                  : std::max(unit, done / 4);
      batch = batch < unit ? round_up(batch, std::clamp<std::int64_t>(schedule.period, 1, unit))
                           : std::min<std::int64_t>(batch / unit, 16) * unit;
      take_steps(repeat, batch);
      report_faults(repeat);
      const auto [has_ended, steps] = read<std::array<std::int64_t, 2>>(repeat.progress);
      if (has_ended != 0) return steps;
      done = steps;
    }
  }

  const Plan& plan_;
  const Program& program_;
  Backend& backend_;
  std::span<std::byte*> addresses_;
  std::span<const std::int64_t> offsets_;
  std::byte* scratch_;
  const Settings& settings_;
  Voyage* voyage_;  // null where no other rank waits
  std::int64_t launches_ = 0;
  std::int64_t steps_at_once_ = 1;
  std::uint64_t sweeps_ = 0;  // the launches so far that may go backwards
  bool was_open_ = false;     // the gates of the last instruction
};

void Plan::run(std::span<std::byte*> addresses, std::span<const std::int64_t> offsets,
               const Settings& settings, Agreement* agreement) const {
  std::int64_t scratch_bytes = 0;
  for (const Launch* launch : launches_with_scratch_)
    scratch_bytes = std::max(scratch_bytes, backend_.scratch_bytes(*launch, settings));
  for (const auto& [call, procedure] : procedures_)
    scratch_bytes = std::max(scratch_bytes, procedure->scratch_bytes());
  // Scratch holds whole vectors, and small blocks are not aligned to those.
  const std::int64_t bytes = arena_.size_bytes + (scratch_bytes > 0 ? scratch_bytes + 64 : 0);
  // The host's pool does not keep blocks as small as this.
  alignas(64) std::array<std::byte, 2048> local;
  const bool is_local = bytes <= std::ssize(local) && !backend_.memory().device().is_gpu();
  const Storage leased(backend_.memory(), is_local ? 0 : bytes);
  std::byte* const arena = is_local ? local.data() : leased.data();
  std::byte* scratch = arena + arena_.size_bytes;
  if (scratch_bytes > 0) scratch += -reinterpret_cast<std::uintptr_t>(scratch) % 64;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const Buffer& buffer = program_.buffers[i];
    if (buffer.role == Buffer::kConstant) addresses[i] = view_of(buffer.constant).data;
    if (buffer.role == Buffer::kTemporary)
      addresses[i] = arena + std::max<std::int64_t>(arena_.offsets[i], 0);
    if (buffer.role == Buffer::kResult && settings.poisons() && addresses[i] != nullptr && buffer.span > 0)
      backend_.poison(addresses[i], buffer.size_bytes());
  }
  if (settings.poisons() && bytes > 0) backend_.poison(arena, bytes);
  std::optional<Voyage> voyage;
  if (itinerary_) voyage.emplace(*itinerary_, *agreement, backend_, settings.mode != Mode::debug);
  Run(*this, addresses, offsets, scratch, settings, voyage ? &*voyage : nullptr).perform(program_.steps);
}

}  // namespace symx
