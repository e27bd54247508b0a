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
    launch_count_ += !std::holds_alternative<Transfer>(step.action);
    if (const auto* launch = std::get_if<Launch>(&step.action)) needs_scratch_ |= launch->scratch_bytes > 0;
    if (std::holds_alternative<LibraryCall>(step.action)) backend.prepare_blas();
  }
}

void Plan::run(std::span<std::byte*> addresses, const Settings& settings) const {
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
  for (const Step& step : program_.steps) {
    std::visit(Overloaded{
                   [&](const Launch& kernel) { launch(kernel, addresses, scratch, settings); },
                   [&](const LibraryCall& call) { multiply(call, addresses, settings); },
                   [&](const Transfer& copy) {
                     backend_.copy(addresses[copy.to], addresses[copy.from],
                                   program_.buffers[copy.to].size_bytes());
                   },
               },
               step.action);
  }
  totals.launches += launch_count_;
}

void Plan::launch(const Launch& launch, std::span<std::byte*> addresses, std::byte* scratch,
                  const Settings& settings) const {
  SmallBuffer<std::uint64_t> words(launch.arguments.size());
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto [kind, word] = launch.arguments[i];
    words[i] = kind == KernelArgument::kAddress ? reinterpret_cast<std::uintptr_t>(addresses[word]) : word;
    if (kind != KernelArgument::kContents) continue;
    const auto buffer = static_cast<std::uint32_t>(word);
    std::memcpy(&words[i], addresses[buffer] + (word >> 32),
                size_bytes(real_dtype(program_.buffers[buffer].dtype)));
  }
  module_->launch(launch, words, scratch, settings);
}

void Plan::multiply(const LibraryCall& call, std::span<std::byte*> addresses,
                    const Settings& settings) const {
  const DType dtype = call.gemm.dtype;
  const auto value_of = [&](const Gemm::Factor& factor) {
    const Complex argument =
        factor.variable < 0 ? 1 : Scalar::load(addresses[factor.variable], dtype).as<Complex>();
    return Scalar(factor.constant * argument, dtype);
  };
  backend_.gemm(call.gemm,
                {addresses[call.a], addresses[call.b], addresses[call.c], value_of(call.gemm.alpha),
                 value_of(call.gemm.beta)},
                settings);
}

}  // namespace symx
