// Code generation as a pure function: for targets that this machine lacks, and against its verifiers.
#include <gmock/gmock.h>

#include <random>

#include "codegen/kernel/kernel.hpp"
#include "core/shape.hpp"
#include "graph/rewrite/passes.hpp"
#include "runtime/arena.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/source_parts.hpp"
#include "symx/symx.hpp"

namespace symx {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Target kTuring{.is_gpu = true,
                         .multiprocessors = 40,
                         .compute_capability = 75,
                         .resident_threads = 1024,
                         .shared_bytes = 64 << 10,
                         .contracts = true};

/// A map, a row kernel, and reductions in two stages along both axes.
Program mixed_program(const Target& target, const Shape& shape, const std::string& name = "x") {
  const Var x = matrix<float>(name);
  const Graph graph{{x}, {softmax(x), argmax(x), sum(erf(x), 0), cast(x.T(), DType::int8)}};
  const Signature signature{.variables = {{.binding = {shape}, .strides = row_major_strides(shape)}}};
  return generate(optimize(graph, {}).graph, signature, target);
}

TEST(Codegen, TheSameGraphGivesTheSameSourceAndNoUserText) {
  for (const Target& target : {Target{}, kTuring}) {
    const std::string source = mixed_program(target, {3000, 400}, "a telltale name").source;
    EXPECT_EQ(source, mixed_program(target, {3000, 400}).source);
    EXPECT_EQ(source, mixed_program(target, {3001, 404}).source);
    EXPECT_THAT(source, Not(HasSubstr("telltale")));
  }
}

TEST(Codegen, ALongSourceIsCutBetweenItsKernels) {
  const Program program = mixed_program(kTuring, {3000, 400});
  const std::vector<SourcePart> parts = split_source(program);
  ASSERT_GT(parts.size(), 1U);
  const std::size_t prelude_bytes = program.kernel_starts[0];
  std::string whole = program.source.substr(0, prelude_bytes);
  std::size_t number = 0;
  for (const auto& [source, names] : parts) {
    EXPECT_EQ(source.substr(0, prelude_bytes), whole.substr(0, prelude_bytes));
    whole += source.substr(prelude_bytes);
    for (const std::string& name : names) {
      EXPECT_EQ(name, "k" + std::to_string(number++));
      EXPECT_THAT(source, HasSubstr(" " + name + "("));
    }
  }
  EXPECT_EQ(whole, program.source);
  EXPECT_EQ(number, program.kernel_starts.size());
}

TEST(Codegen, LargeArraysGetWideIndices) {
  EXPECT_THAT(mixed_program(kTuring, {3000, 400}).source, Not(HasSubstr("using idx = i64")));
  EXPECT_THAT(mixed_program(kTuring, {70000, 70000}).source, HasSubstr("using idx = i64"));
}

TEST(Codegen, AnIndexBeyondTheDomainIsWideToo) {
  const Graph graph{{}, {sum(reshape(arange(std::int64_t{1} << 32), {-1, 16}), 1)}};
  EXPECT_THAT(generate(optimize(graph, {}).graph, {}, kTuring).source, HasSubstr("using idx = i64"));
}

TEST(Codegen, CompilesForTheOldestSupportedGpu) {
  if (!cuda::can_compile()) GTEST_SKIP() << "NVRTC is not installed";
  for (const Shape& shape : {Shape{3000, 400}, Shape{70000, 70000}}) {
    EXPECT_THAT(cuda::compile(mixed_program(kTuring, shape).source, 75, {}), testing::StartsWith("\177ELF"));
  }
}

TEST(Codegen, AKernelThatStartsEarlyTakesNoMemoryForConstant) {
  if (!cuda::can_compile()) GTEST_SKIP() << "NVRTC is not installed";
  Target hopper = kTuring;
  hopper.overlaps_launches = true;
  // No card is sm_91, so this gives PTX.
  const std::string ptx = cuda::compile(mixed_program(hopper, {3000, 400}).source, 91, {});
  EXPECT_THAT(ptx, HasSubstr("griddepcontrol.wait"));
  EXPECT_THAT(ptx, Not(HasSubstr("ld.global.nc")));
  EXPECT_THAT(mixed_program(kTuring, {3000, 400}).source, Not(HasSubstr("  await_previous_kernel();")));
}

TEST(Verifier, RejectsAPassThatChangesATypeOrAddsAVariable) {
  const Var x = vector<float>("x");
  const Graph graph{{x}, {x + 1}};
  EXPECT_NO_THROW(verify(graph, Graph{{x}, {x}}));
  EXPECT_THROW(verify(graph, Graph{{x}, {cast(x, DType::float64)}}), Error);
  EXPECT_THROW(verify(graph, Graph{{x}, {x + vector<float>("stray")}}), Error);
}

TEST(Verifier, RejectsAStoreThatRaces) {
  Kernel kernel{.domain = {{4, 5}}};
  KernelBuilder builder(kernel);
  builder.store(0, IndexExpr::axis(0, 4) * 5 + IndexExpr::axis(1, 5), builder.literal(Scalar(1.0)));
  EXPECT_NO_THROW(verify(kernel));
  builder.store(1, IndexExpr::axis(0, 4), builder.literal(Scalar(1.0)));
  EXPECT_THROW(verify(kernel), Error);
}

TEST(Arena, LiveBuffersNeverOverlapAndDeadOnesAreReused) {
  constexpr int kCount = 300;
  constexpr int kLongestLife = 6;
  constexpr std::int64_t kLargest = 4096;
  std::mt19937 random(2);
  Program program{.steps = std::vector<Instruction>(kCount + kLongestLife)};
  std::vector<int> last_use;
  for (int id = 0; id < kCount; ++id) {
    program.buffers.push_back(
        {Buffer::kTemporary, DType::uint8, static_cast<std::int64_t>(1 + random() % kLargest)});
    last_use.push_back(id + static_cast<int>(random() % kLongestLife));
    program.steps[id].buffers.push_back(id);
    program.steps[last_use[id]].buffers.push_back(id);
  }
  const ArenaLayout arena = lay_out_arena(program);
  const auto end_of = [&](int id) { return arena.offsets[id] + program.buffers[id].size_bytes(); };
  for (int a = 0; a < kCount; ++a) {
    EXPECT_LE(end_of(a), arena.size_bytes);
    for (int b = a + 1; b <= std::min(last_use[a], kCount - 1); ++b) {
      EXPECT_TRUE(end_of(a) <= arena.offsets[b] || end_of(b) <= arena.offsets[a]) << a << " and " << b;
    }
  }
  EXPECT_LE(arena.size_bytes, 2 * kLargest * kLongestLife);
}

}  // namespace
}  // namespace symx
