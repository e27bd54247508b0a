// Prepares a program for a device, and runs its steps.
#include "runtime/plan.hpp"

#include <cstring>

#include "core/counters.hpp"
#include "core/support.hpp"

namespace symx {

Plan::Plan(Program program, Backend& backend, const Settings& settings, const ConstantPlacer& place)
    : program_(std::move(program)), backend_(backend), arena_(lay_out_arena(program_)) {
  if (program_.kernel_count > 0) module_ = backend.load(program_, settings);
  program_.source = std::string();
  for (Buffer& buffer : program_.buffers) {
    if (buffer.role == Buffer::kConstant) buffer.constant = place(buffer.constant);
  }
  for (const Step& step : program_.steps) {
    launch_count_ +=
        std::holds_alternative<Launch>(step.action) || std::holds_alternative<LibraryCall>(step.action);
    if (const auto* launch = std::get_if<Launch>(&step.action)) needs_scratch_ |= launch->scratch_bytes > 0;
    if (std::holds_alternative<LibraryCall>(step.action)) backend.prepare_blas();
  }
}

void Plan::run(std::span<std::byte*> addresses, std::span<const std::int64_t> offsets,
               const Settings& settings) const {
  std::int64_t scratch_bytes = 0;
  for (std::size_t i = 0; needs_scratch_ && i < program_.steps.size(); ++i) {
    const auto* launch = std::get_if<Launch>(&program_.steps[i].action);
    if (launch != nullptr) scratch_bytes = std::max(scratch_bytes, backend_.scratch_bytes(*launch, settings));
  }
  // Scratch holds whole vectors, and small blocks are not aligned to those.
  const Storage arena(backend_.memory(), arena_.size_bytes + (needs_scratch_ ? scratch_bytes + 64 : 0));
  std::byte* scratch = arena.data() + arena_.size_bytes;
  if (needs_scratch_) scratch += -reinterpret_cast<std::uintptr_t>(scratch) % 64;

  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const Buffer& buffer = program_.buffers[i];
    if (buffer.role == Buffer::kConstant) addresses[i] = view_of(buffer.constant).data;
    if (buffer.role == Buffer::kTemporary) addresses[i] = arena.data() + arena_.offsets[i];
  }
  const Frame frame{addresses, offsets, scratch, settings};
  for (const Step& step : program_.steps)
    std::visit([&](const auto& action) { perform(action, frame); }, step.action);
  totals.launches += launch_count_;
}

void Plan::perform(const Launch& launch, const Frame& frame) const {
  SmallBuffer<std::uint64_t> words(launch.arguments.size());
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto [kind, word] = launch.arguments[i];
    words[i] =
        kind == KernelArgument::kAddress ? reinterpret_cast<std::uintptr_t>(frame.addresses[word]) : word;
    if (kind == KernelArgument::kMoving) words[i] = launch.moving[word].value_at(frame.offsets);
    if (kind != KernelArgument::kContents) continue;
    const auto buffer = static_cast<std::uint32_t>(word);
    std::memcpy(&words[i], frame.addresses[buffer] + (word >> 32),
                size_bytes(real_dtype(program_.buffers[buffer].dtype)));
  }
  module_->launch(launch, words, frame.scratch, frame.settings);
}

void Plan::perform(const LibraryCall& call, const Frame& frame) const {
  const Gemm& gemm = call.gemm;
  const auto value_of = [&](const Gemm::Factor& factor) {
    const Complex argument =
        factor.variable < 0 ? 1 : Scalar::load(frame.addresses[factor.variable], gemm.dtype).as<Complex>();
    return Scalar(factor.constant * argument, gemm.dtype);
  };
  const auto start_of = [&](BufferId buffer, const Gemm::Matrix& matrix) {
    return frame.addresses[buffer] + matrix.offset.value_at(frame.offsets) * size_bytes(gemm.dtype);
  };
  backend_.gemm(gemm,
                {start_of(call.a, gemm.a), start_of(call.b, gemm.b), frame.addresses[call.c],
                 value_of(gemm.alpha), value_of(gemm.beta)},
                frame.settings);
}

void Plan::perform(const Transfer& copy, const Frame& frame) const {
  backend_.copy(frame.addresses[copy.to], frame.addresses[copy.from], program_.buffers[copy.to].size_bytes());
}

void Plan::perform(const Faults& faults, const Frame& frame) const {
  const std::int64_t bytes = program_.buffers[faults.buffer].size_bytes();
  if (faults.action == Faults::kClear) return backend_.clear(frame.addresses[faults.buffer], bytes);
  SmallBuffer<std::int64_t> indices(program_.checks.size());
  backend_.read_status(reinterpret_cast<std::byte*>(indices.data()), frame.addresses[faults.buffer], bytes);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != 0)
      fail_at<IndexError>(program_.checks[i].origin, "index {} {}.", indices[i],
                          program_.checks[i].complaint);
  }
}

}  // namespace symx
