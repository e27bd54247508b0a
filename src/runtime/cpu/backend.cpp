// The CPU as a device: its features, and running kernels on its threads.
#include "runtime/cpu/backend.hpp"

#include <dlfcn.h>

#include <cstring>

#include "core/error.hpp"
#include "core/support.hpp"
#include "runtime/cpu/blas.hpp"
#include "runtime/cpu/compiler.hpp"
#include "runtime/cpu/team.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/source_parts.hpp"

namespace symx::cpu {
namespace {

CpuLevel host_level() {
#ifdef __x86_64__
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  if (avx2) return avx512 ? CpuLevel::avx512 : CpuLevel::avx2;
#endif
  return CpuLevel::baseline;
}

/// Only AMD's processors are known to gain by storing half a line past the caches.
bool joins_half_lines() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") != 0;
#else
  return false;
#endif
}

class CpuModule final : public Module {
 public:
  CpuModule(std::vector<SharedObject> objects, const std::vector<SourcePart>& parts)
      : objects_(std::move(objects)) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      for (const std::string& name : parts[i].names)
        kernels_.push_back(reinterpret_cast<Entry>(dlsym(objects_[i].get(), name.c_str())));
    }
    ensure(!contains(kernels_, nullptr), "a compiled module lacks a kernel");
  }

  void launch(const Launch& launch, std::span<std::uint64_t> words, std::byte* scratch,
              const Settings& settings) const override {
    if (launch.tasks == 1) return kernels_[launch.kernel](words.data(), 0, 1, scratch);
    const KernelCycle::Turn turn{&launch, words.data()};
    repeat({{&turn, 1}, 1}, scratch, settings);
  }

  void repeat(const KernelCycle& cycle, std::byte* scratch, const Settings& settings) const override {
    run_on_team(kernels_, cycle, scratch, settings);
  }

 private:
  std::vector<SharedObject> objects_;
  std::vector<Entry> kernels_;
};

class HostProcedure final : public Procedure {
 public:
  explicit HostProcedure(const RoutineCall& call) : call_(call) { prepare_on_host(call); }

  void run(Addresses addresses, std::byte* /*scratch*/, const Settings& settings) const override {
    // A transform or a sort takes some ten operations an element, and a factorisation more the longer its
    // side.
    const std::int64_t elements = call_.cores[0].size() * call_.count;
    const std::int64_t work = elements * (call_.kind() <= RoutineSpec::kSvd ? 2 + call_.rows() / 16 : 4);
    run_on_host(call_, addresses, thread_count(Settings::kUnlimited, work, settings));
  }

 private:
  const RoutineCall& call_;
};

class CpuBackend final : public Backend {
 public:
  MemoryPool& memory() override { return host_memory(); }

  void check_target(const Settings& settings) const override {
    if (settings.cpu_level > host_level())
      fail<ValueError>("this processor lacks the instructions that cpu_level names. Use cpu_level=auto.");
  }

  std::shared_ptr<const Module> load(const Program& program, const Settings& settings) override {
    const Target machine = target(settings.cpu_level);
    return modules_.find_or_load(Compilation(program.source, machine, settings).key(), [&] {
      const std::vector<SourcePart> parts = split_source(program);
      const auto load_part = [&](const SourcePart& part) {
        return Compilation(part.source, machine, settings).load();
      };
      return std::make_shared<CpuModule>(compile_each(parts, load_part), parts);
    });
  }

  std::int64_t scratch_bytes(const Launch& launch, const Settings& settings) const override {
    return launch.scratch_bytes * thread_count(launch.tasks, launch.work, settings);
  }

  std::unique_ptr<Procedure> prepare(const RoutineCall& call, const Settings& /*settings*/) override {
    return std::make_unique<HostProcedure>(call);
  }

  void prepare_blas() override {}
  void gemm(const Gemm& gemm, const GemmOperands& operands, const Settings& settings) override {
    run_gemm(gemm, operands, settings);
  }

  void copy(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void upload(std::byte* to, const std::byte* from, std::int64_t bytes) override { copy(to, from, bytes); }
  void download(std::byte* to, const std::byte* from, std::int64_t bytes) override { copy(to, from, bytes); }
  void read_status(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    copy(to, from, bytes);
  }
  void copy_strided(const View& from, const View& to) override { copy_elements(from, to); }
  void clear(std::byte* to, std::int64_t bytes) override { std::memset(to, 0, bytes); }
  void poison(std::byte* to, std::int64_t bytes) override { std::memset(to, 0xFF, bytes); }
  void wait() override {}
  std::optional<double> time(const std::function<void()>& submit) override {
    submit();
    return std::nullopt;
  }

 private:
  ModuleCache modules_;
};

/// glibc has had a vector form of every elementary function on x86-64 since 2.35, when erf came.
bool has_libmvec() {
  void* library = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL);
  return library != nullptr && dlsym(library, "_ZGVbN2v_erf") != nullptr;
}

}  // namespace

Backend& backend() { return immortal<CpuBackend>(); }

void precompile(const Program& program, const Target& target, const Settings& settings) {
  if (program.source.empty()) return;
  Jobs jobs;
  for (const SourcePart& part : split_source(program))
    jobs.emplace_back([&, part] { Compilation(part.source, target, settings).store(); });
  run_side_by_side(jobs);
}

Target target(CpuLevel level) {
  static const bool kHasVectorMath = has_libmvec();
  if (level == CpuLevel::automatic) level = host_level();
  return {.vector_bytes = level == CpuLevel::avx512 ? 64
                          : level == CpuLevel::avx2 ? 32
                                                    : 16,
          .has_vector_math = kHasVectorMath,
          .uncached_bytes = processor().uncached_bytes,
          .gains_by_bypass = processor().gains_by_bypass && (level == CpuLevel::avx512 || joins_half_lines()),
          .least_interleaved = processor().least_interleaved};
}

}  // namespace symx::cpu
