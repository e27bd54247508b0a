// Runs the tests, and starts and limits their child processes.
#include "faults/fixture.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <system_error>

namespace tests {
namespace {

constexpr const char* kRoleVariable = "SYMX_TEST_ROLE";

void demand(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

std::vector<std::string> environment_with(Environment variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    // A child is to take no share of a sharded run, and to write no report.
    if (text.starts_with("GTEST_")) continue;
    variables.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

void DeviceTest::SetUp() {
  if (is_gpu() && sx::gpu_count() == 0) {
    if (std::getenv("SYMX_REQUIRE_GPU") != nullptr) FAIL() << "SYMX_REQUIRE_GPU is set, but there is no GPU";
    GTEST_SKIP() << "No GPU";
  }
  flags_.emplace("device=" + GetParam());
}

std::string role() {
  const char* name = std::getenv(kRoleVariable);
  return name == nullptr ? "" : name;
}

Child::Child(const std::string& role, Environment variables) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::vector<std::string> command{
      fs::read_symlink("/proc/self/exe"), "--gtest_brief=1",
      std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name()};
  variables[kRoleVariable] = role;
  std::vector<std::string> environment = environment_with(std::move(variables));

  // A limit on the size of files does not reach a pipe.
  std::array<int, 2> ends{};
  demand(pipe2(ends.data(), O_CLOEXEC) == 0, "pipe");
  pipe_ = ends[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  const int failure = posix_spawn(&id_, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                                  pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (failure != 0) throw std::system_error(failure, std::generic_category(), command[0]);
}

void Child::read_output() {
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(pipe_, buffer.data(), buffer.size())) > 0;)
    output_.append(buffer.data(), count);
}

testing::AssertionResult Child::passes() {
  read_output();
  int status = 0;
  demand(waitpid(std::exchange(id_, 0), &status, 0) > 0, "waitpid");
  if (status == 0 && output_.find("[  PASSED  ] 1 test.") != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the child ended "
                                     << (WIFEXITED(status) ? "with status " : "by signal ")
                                     << (WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status))
                                     << " after printing:\n"
                                     << output_;
}

testing::AssertionResult Child::stops() {
  int status = 0;
  demand(waitpid(id_, &status, WUNTRACED) > 0, "waitpid");
  if (WIFSTOPPED(status)) return testing::AssertionSuccess();
  id_ = 0;
  read_output();
  return testing::AssertionFailure() << "the child ended instead, after printing:\n" << output_;
}

void Child::kill() {
  if (pipe_ >= 0) close(std::exchange(pipe_, -1));
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  waitpid(std::exchange(id_, 0), nullptr, 0);
}

void in_fresh_process(const Environment& variables, const std::function<void()>& body) {
  if (!role().empty()) return body();
  EXPECT_TRUE(Child("body", variables).passes());
}

Limit::Limit(int resource, std::int64_t value) : resource_(resource) {
  demand(getrlimit(resource, &before_) == 0, "getrlimit");
  const rlimit lowered{std::min(static_cast<rlim_t>(value), before_.rlim_max), before_.rlim_max};
  demand(setrlimit(resource, &lowered) == 0, "setrlimit");
}

Limit::~Limit() { setrlimit(resource_, &before_); }

Limit Limit::on_file_size(std::int64_t bytes, void (*handler)(int)) {
  demand(std::signal(SIGXFSZ, handler) != SIG_ERR, "signal");
  return {RLIMIT_FSIZE, bytes};
}

Limit Limit::on_more_memory(std::int64_t bytes) {
  return {RLIMIT_AS, bytes_listed("/proc/self/status", "VmSize:") + bytes};
}

std::int64_t bytes_listed(const fs::path& table, const std::string& label) {
  std::ifstream file(table);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::stoll(line.substr(label.size())) * 1024;
  }
  throw std::runtime_error(table.string() + " lacks " + label);
}

std::int64_t compilations_in(const std::function<void()>& action) {
  const std::int64_t before = sx::counters().compilations;
  action();
  return sx::counters().compilations - before;
}

}  // namespace tests

int main(int argc, char** argv) {
  // A child that hangs gets SIGALRM.
  if (!tests::role().empty()) alarm(600);
  testing::InitGoogleMock(&argc, argv);
  if (RUN_ALL_TESTS() != 0) return 1;

  // CTest reports this status as a skip.
  constexpr int kAllSkipped = 77;
  const testing::UnitTest& run = *testing::UnitTest::GetInstance();
  return run.skipped_test_count() > 0 && run.successful_test_count() == 0 ? kAllSkipped : 0;
}
