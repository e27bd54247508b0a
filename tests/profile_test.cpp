// The profiler, and the notice of a slow compile.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "support/backend.hpp"
#include "support/files.hpp"

namespace tests {
namespace {

using Kind = sx::ProfileEntry::Kind;
using testing::HasSubstr;

/// Leaves nothing to be printed at exit.
std::vector<sx::ProfileEntry> take_profile() {
  std::vector<sx::ProfileEntry> entries = sx::profile_entries();
  sx::reset_profile();
  return entries;
}

std::vector<sx::ProfileEntry> only(Kind kind, std::vector<sx::ProfileEntry> entries) {
  std::erase_if(entries, [&](const sx::ProfileEntry& entry) { return entry.kind != kind; });
  return entries;
}

std::string line(int number) { return "profile_test.cpp:" + std::to_string(number); }

SUITE_ON_COMPILED_BACKENDS(Profile);

TEST_P(Profile, HasEachKernelsLinesBytesAndTime) {
  const Var x = sx::vector<double>("x");
  const int first = __LINE__ + 1;
  const Var y = exp(x(sx::slice(0, 1000)));
  const Var z = y + 1;
  const auto f = sx::function({x}, z, {.flags = "profile=true"});
  for (int call = 0; call < 3; ++call) EXPECT_TRUE(holds(f(Doubles(4000)), Doubles(1000, 2)));
  sx::function({x}, z)(Doubles(4000));
  EXPECT_THAT(sx::profile_report(), testing::AllOf(HasSubstr("function at " + line(first + 2)),
                                                   HasSubstr("kernel k0"), HasSubstr(line(first))));

  const std::vector<sx::ProfileEntry> entries = take_profile();
  const sx::ProfileEntry kernel = only(Kind::kernel, entries).at(0), call = only(Kind::call, entries).at(0);
  EXPECT_THAT(kernel.lines, testing::ElementsAre(line(first), line(first + 1)));
  EXPECT_EQ(kernel.count, 3);
  EXPECT_EQ(kernel.bytes, 3 * 2 * 8000);
  EXPECT_GT(kernel.seconds, 0);
  EXPECT_EQ(only(Kind::compile, entries).at(0).count, 1);
  EXPECT_GT(call.seconds, kernel.seconds + only(Kind::compile, entries).at(0).seconds);
  if (sx::current_device().is_gpu()) {
    EXPECT_EQ(only(Kind::transfer, entries).at(0).bytes, 3 * 32000);
  }
  EXPECT_TRUE(sx::profile_entries().empty());
}

TEST_P(Profile, CountsTheStepsOfLoopsAndCallsOfLibraries) {
  const Var x = sx::vector<double>("x");
  const auto step = [](const sx::Vars& s, const Var&) { return sx::Vars{real(ifft(fft(s[0]))) + 1}; };
  const auto f = sx::function({x}, sx::repeat(100, {x}, step), {.flags = "profile=true"});
  EXPECT_TRUE(holds(f(Doubles(8)), Doubles(8, 100), {.relative = 1e-12}));
  std::int64_t transforms = 0;
  for (const sx::ProfileEntry& entry : only(Kind::library, take_profile()))
    transforms += entry.name == "fft" ? entry.count : 0;
  EXPECT_EQ(transforms, 200);
}

TEST_P(Profile, IsPrintedAndTracedAtExit) {
  const ScratchFolder home;
  const std::filesystem::path path = home.path() / "trace.json";
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", flags() + ",trace=" + path.string()}}),
              HasSubstr("Profile of function at"));
  std::map<std::string, std::pair<double, double>> spans;
  const nlohmann::json trace = nlohmann::json::parse(contents_of(path));
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    EXPECT_EQ(event.at("ph"), "X");
    spans[event.at("cat")] = {event.at("ts"), event.at("ts").get<double>() + event.at("dur").get<double>()};
  }
  EXPECT_LE(spans.at("call").first, spans.at("compile").first);
  EXPECT_LE(spans.at("compile").second, spans.at("kernel").first);
  EXPECT_LE(spans.at("kernel").second, spans.at("call").second);
  EXPECT_ERROR(IoError, sx::save_trace(home.path() / "absent" / "trace.json"), "absent");
}

TEST(SavedFlags, LeaveOutThoseThatWriteOrRemoveFiles) {
  const sx::Function f = sx::function({}, Var(1), {.flags = "trace=elsewhere,cache_bytes=0,math=fast"});
  EXPECT_THAT(to_string(through_a_file(f)), HasSubstr("flags   math=fast\n"));
}

TEST(SlowCompile, IsAnnouncedOnATerminal) {
  const ScratchFolder home;
  const std::filesystem::path compiler = home.write("compiler", "#!/bin/sh\nsleep 3.5\nexec c++ \"$@\"\n");
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  if (terminal < 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "There are no terminals";
  const int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY), before = dup(STDERR_FILENO);
  dup2(screen, STDERR_FILENO);
  const Var x = sx::vector<double>("x");
  const auto f = sx::function(
      {x}, x + 1, {.flags = "device=cpu,cxx=" + compiler.string() + ",cache_dir=" + home.path().string()});
  EXPECT_NO_THROW(f(Doubles(20)));
  EXPECT_NO_THROW(f(Doubles(30)));
  dup2(before, STDERR_FILENO);
  std::string text(1000, '\0');
  text.resize(std::max<ssize_t>(read(terminal, text.data(), text.size()), 0));
  EXPECT_THAT(text, HasSubstr("still compiling the function at profile_test.cpp"));
  EXPECT_EQ(std::ranges::count(text, '\n'), 1);
  for (const int descriptor : {terminal, screen, before}) close(descriptor);
}

}  // namespace
}  // namespace tests
